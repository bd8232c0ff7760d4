"""Latent diffusion bases in the folder layout of diffusers: their files, and loading them."""
