"""StyleYourSmile's generator: a ControlNet, two projectors and LoRA on a frozen diffusion base."""
