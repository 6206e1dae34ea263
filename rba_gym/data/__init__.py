"""Clips, labels and the ways of getting them."""
