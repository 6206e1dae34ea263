"""Recipes: the whole chain from an environment to judged agents, described in TOML."""
