"""Proven changes, and what became of them."""
