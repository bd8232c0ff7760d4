"""Diffusion bases that can be trained here."""
