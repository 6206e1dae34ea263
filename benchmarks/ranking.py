"""Held-out Spearman correlation with the true attributes, from 200 simulated labels each."""

from collections import defaultdict

from common import SEEDS, TASKS, chain_of, corpus, print_table
from scipy.stats import spearmanr

import rba_gym

table = defaultdict(list)
for name in TASKS:
    chain = chain_of(name)
    for wrong in (0.0, 0.1):
        chain.recipe.labels.mistake_rate = wrong
        found = defaultdict(list)
        for seed in SEEDS:
            clips, held_out = corpus(name, seed)
            model = rba_gym.fit(clips, chain.label(clips, seed), seed, guide=False)
            for attribute, strengths in model.strengths(held_out).items():
                true = [chain.measures[attribute](clip) for clip in held_out]
                found[attribute].append(f"{spearmanr(strengths, true)[0]:.3f}")
        for attribute, values in found.items():
            table[name, attribute].append(", ".join(values))
columns = ["Task", "Attribute", "Clean labels, by seed", "10% wrong, by seed"]
print_table(columns, [[*key, *cells] for key, cells in table.items()])
