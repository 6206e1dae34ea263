"""Recipes: the whole chain from an environment to judged agents, described in TOML."""

from rba_gym.arrays import FilePath


def is_recipe(source: FilePath) -> bool:
    return str(source).lower().endswith(".toml")
