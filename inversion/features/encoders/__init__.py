"""Pretrained encoders, in JAX."""
