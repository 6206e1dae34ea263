"""Held-out accuracy from chosen pairs beside random ones, on all pairs of held-out clips."""

import sys
import warnings
from itertools import product

import numpy as np
from common import SEEDS, TASKS, chain_of, corpus, print_table

import rba_gym
from rba_gym.attributes.choosing import Chooser
from rba_gym.data.labellers import ask

EVERY, SEED_LIST = 5, list(map(int, sys.argv[1:])) or SEEDS[:3]
warnings.simplefilter("ignore")


def accuracy(clips, labels, held_out, measure):
    scores = rba_gym.fit(clips, labels, guide=False).scores(held_out)[:, 0]
    true = np.array(list(map(measure, held_out)))
    agreement = np.sign(scores[:, None] - scores) * np.sign(true[:, None] - true)
    return (agreement[true[:, None] != true] > 0).mean()


found = {}
for task, seed in product(TASKS, SEED_LIST):
    chain, (clips, held_out) = chain_of(task), corpus(task, seed)
    clips, random = clips.reference(), chain.label(clips, seed)
    for name, measure in chain.measures.items():
        chooser, labeller, chosen = (
            Chooser(clips, seed),
            chain.labeller(clips, seed),
            rba_gym.Labels(),
        )
        while len(chosen) < 100:
            pair = chooser.choose(2, {frozenset(label[1:3]) for label in chosen})
            chosen = ask(labeller, clips, [(name, *pair)], chosen)
            if len(chosen) % EVERY == 0:
                chooser.learn(chosen)
        own = [label for label in random if label.attribute == name]
        sets = (own[:100], own, chosen.pairs[:50], chosen.pairs)
        scores = [accuracy(clips, rba_gym.Labels(tuple(x)), held_out, measure) for x in sets]
        found.setdefault(task, {}).setdefault(seed, []).append(scores)
means = {task: np.array([np.mean(x, axis=0) for x in by.values()]) for task, by in found.items()}
rows = [[task, *(", ".join(f"{100 * x:.1f}" for x in c) for c in m.T)] for task, m in means.items()]
rows.append(["Mean", *(f"{x:.2%}" for x in np.mean(list(means.values()), axis=(0, 1)))])
print_table(["Task", "100 random", "200 random", "50 chosen", "100 chosen"], rows)
