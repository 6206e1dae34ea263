"""Corpora and results kept on disk, so that an interrupted benchmark resumes.

Delete runs/benchmarks after changing the library. `SEEDS` are for reported figures: tune on
others.
"""

from pathlib import Path

from rba_gym import Clips
from rba_gym.recipes.chain import Chain
from rba_gym.recipes.schema import Recipe

ROOT = Path(__file__).resolve().parents[1]
STORE = ROOT / "runs" / "benchmarks"
TASKS = ("lane-change", "manipulator", "walker", "snake")
SEEDS = range(10, 16)
HELD_OUT_EPISODES = 100


def chain_of(name):
    return Chain(Recipe.load(ROOT / "envs" / f"{name}.toml"))


def corpus(name, seed):
    """The recipe's clips, and new whole episodes from the same policies."""
    paths = [STORE / "corpora" / f"{name}-{seed}-{part}.rba" for part in ("clips", "held-out")]
    if not all(path.exists() for path in paths):
        chain = chain_of(name)
        chain.recipe.labels.mistake_rate = 0.1  # For widening: one corpus serves every row.
        chain.corpus(seed).save(paths[0])
        chain.held_out(seed, HELD_OUT_EPISODES).save(paths[1])
    return [Clips.load(path) for path in paths]


def print_table(columns, rows):
    for row in (columns, ["---"] * len(columns), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()
