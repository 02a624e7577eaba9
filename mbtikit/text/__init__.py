"""Masking, normalising and counting text."""
