"""Sweeps over targets, seeds, algorithms and rewards."""
