"""Pretrained encoders: loading them, and running their layers."""
