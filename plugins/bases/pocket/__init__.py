"""`pocket`: a small latent diffusion base."""
