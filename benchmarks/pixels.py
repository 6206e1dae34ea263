"""LaneChange from frames alone: held-out Spearman correlation, and the cost of a wrapped step."""

import sys
import time

from common import SEEDS, chain_of, print_table
from scipy.stats import spearmanr

import rba_gym
from rba_gym.data.environments import NamedEnv

rows = []
for seed in map(int, sys.argv[1:]) if sys.argv[1:] else SEEDS[:3]:
    chain = chain_of("lane-change")
    chain.env = NamedEnv(chain.env.id, {"pixels": True})
    clips, held_out = chain.corpus(seed).without_actions(), chain.held_out(seed, 100)
    start = time.perf_counter()
    model = chain.fit(clips, chain.label(clips, seed), seed)
    row = [seed, f"{time.perf_counter() - start:.0f}"]
    for name, strengths in model.strengths(held_out).items():
        row.append(f"{spearmanr(strengths, list(map(chain.measures[name], held_out)))[0]:.3f}")
    seconds = []
    for env in (chain.env(), rba_gym.RBARewardWrapper(chain.env(), model, {"gap": 0.5})):
        start = time.perf_counter()
        steps = sum(map(len, rba_gym.collect(env, episodes=100)))
        seconds.append((time.perf_counter() - start) / steps)
    rows.append([*row, f"{1e6 * (seconds[1] - seconds[0]):.0f}"])
print_table(["Seed", "Fit (s)", *model.attributes, "Added to a step (µs)"], rows)
