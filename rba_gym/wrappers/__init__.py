"""The scoring core and its three adapters."""
