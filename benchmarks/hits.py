"""Hit rates of trained agents, judged by true attributes. It resumes where it stopped.

python benchmarks/hits.py [SUITE...] [--workers 2]
"""

import argparse
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from ceiling import with_true_model
from common import SEEDS, STORE, TASKS, chain_of, corpus

import rba_gym
from rba_gym.rewards import TrackingReward, distil_global
from rba_gym.sweeps.job import Job, Setup, run_job
from rba_gym.sweeps.runner import run_missing

EPISODES, TARGETS = 10, 50
MAIN = (*TASKS, "pendulum", "half-cheetah", "hopper", "walker2d")
NOISY = ("swimmer", "reacher")
UNTOUCHED = ("pusher", "double-pendulum")
QUICK = ("lane-change", "walker", "pendulum", "half-cheetah")
PAIR = ("lane-change", "pendulum")
STEPS = {  # Where they are not 400,000.
    "plain": {
        "manipulator": 600_000,
        "half-cheetah": 600_000,
        "hopper": 1_300_000,
        "walker2d": 1_300_000,
        "cart-pole": 150_000,
        "swimmer": 200_000,
    },
    "train": {"snake": 500_000, "hopper": 150_000, "walker2d": 150_000}
    | dict.fromkeys((*NOISY, *UNTOUCHED), 200_000),
}
# What each variant changes: arguments of `train`, and of the job.
VARIANTS = {
    "global": {"reward": "global"},
    "clone": {"steps": 0, "keep_best": False},
    "sac": {"algorithm": "sac", "steps": 60_000},
    "td3": {"algorithm": "td3", "steps": 60_000},
    "dqn": {"algorithm": "dqn"},
    "no evidence": {"reward": TrackingReward(tolerance=1e9)},
    "no advance": {"reward": TrackingReward(advance=0)},
    "600k steps": {"steps": 600_000},
    "600k, no pay ahead": {"steps": 600_000, "reward": TrackingReward(0.6, 20, from_scratch=False)},
    "no own noise": {"settings": {"clone_noise": False}},
    "steady noise": {"settings": {"noise": [0.15, 0.15]}},
    "slow critic": {"settings": {"critic_rate": 1.0}},
}


class Run(NamedTuple):
    """`path` is "plain" for PPO from scratch on one target, or "train" for a conditioned agent."""

    path: str
    recipe: str
    variant: str
    wrong: float
    seed: int
    target: int

    @property
    def file(self):
        return STORE / "hits" / ("_".join(map(str, self)).replace(" ", "-") + ".rba")


def runs(path, recipes, variants=("ours",), wrong=(0.0,), targets=1):
    cases = product(wrong, recipes, variants, SEEDS[:3], range(targets))
    # HalfCheetah's first seed led to a change in the reward, so it no longer counts as unseen.
    later = {"half-cheetah": 1} if path == "plain" else {}
    return [Run(path, r, v, w, seed + later.get(r, 0), t) for w, r, v, seed, t in cases]


BOTH = (0.0, 0.1)
LANE = ["lane-change"]
SUITES = {
    "train": runs("train", MAIN, wrong=BOTH) + runs("train", NOISY),
    "plain": runs("plain", MAIN, wrong=BOTH),
    "clones": runs("train", (*MAIN, *NOISY, *UNTOUCHED), ["clone"]),
    "untouched": runs("train", UNTOUCHED, wrong=BOTH) + runs("plain", UNTOUCHED, wrong=BOTH),
    "baselines": runs("plain", PAIR, ["global"])
    + runs("plain", ["pendulum"], ["ceiling", "3x"])
    + runs("train", ["pendulum"], ["global", "ceiling"])
    + runs("plain", LANE, ["global"], [0.1])
    + runs("train", LANE, ["global"], [0.1])
    + runs("train", LANE, ["3x"]),
    "labels": runs("plain", LANE, [f"{n} labels" for n in (25, 50, 100, 400)], [0.1])
    + runs("plain", LANE, ["50 refined"], [0.1]),
    "ablations": runs("plain", ["pendulum"], ["no evidence", "states only"])
    + runs("plain", LANE, ["no evidence"])
    + runs("train", ["reacher"], ["no own noise"])
    + runs("plain", ["walker"], ["no advance"])
    + runs("plain", ["half-cheetah"], ["no settling"])
    + runs("train", ["half-cheetah", "hopper", "walker2d"], ["no settling"])
    + runs("plain", ["walker2d"], ["600k steps", "600k, no pay ahead"])
    + runs("train", ["walker"], ["steady noise", "slow critic"])
    + runs("train", ["lane-change", "pendulum", "half-cheetah"], ["slow critic"]),
    "off-policy": runs("plain", ["pendulum"], ["sac", "td3"])
    + runs("plain", ["cart-pole"], ["dqn"]),
}
SUITES["quick"] = runs("train", QUICK, wrong=BOTH) + runs("plain", QUICK, wrong=BOTH)


def setup_of(run, chain, clips):
    count, _, kind = run.variant.partition(" ")
    budget = int(count) if kind in ("labels", "refined") else chain.recipe.labels.per_attribute
    chain.recipe.labels.mistake_rate = run.wrong
    labels = chain.label(clips, run.seed, budget // 2 if kind == "refined" else budget)
    seen = clips.without_actions() if run.variant == "states only" else clips
    model = chain.fit(seen, labels, run.seed)
    if kind == "refined":
        labeller = chain.labeller(clips, run.seed + 1)
        options = {"budget": budget // 2, "seed": run.seed, "steps": 50_000}
        model = rba_gym.refine(chain.env, model, clips, labels, labeller, **options).agent.model
    if run.variant == "global":
        model = distil_global(model, clips, run.seed)
    if run.variant == "no settling":
        model = replace(model, settling=0 * model.settling)
    setup = Setup(chain.env, model, clips, chain.truth(clips))
    return with_true_model(setup) if run.variant == "ceiling" else setup


def same(model, other):
    """Wrong labels often leave the fit as it was, and a seeded run would then repeat itself."""
    return not any(name.startswith("global/") for name in model.extras) and np.allclose(
        model.reference_scores, other.reference_scores, rtol=0, atol=1e-9
    )


def result_of(run):
    chain, (clips, held_out) = chain_of(run.recipe), corpus(run.recipe, run.seed)
    setup, clean = setup_of(run, chain, clips), run._replace(wrong=0.0)
    if run.wrong and clean.file.exists() and same(setup.model, setup_of(clean, chain, clips).model):
        return clean.file.read_bytes()
    order = np.resize(np.random.default_rng(run.seed).permutation(len(held_out)), TARGETS)
    targets = {number: setup.truth.target_like(held_out[i]) for number, i in enumerate(order)}
    plain = run.path == "plain"
    options = {"steps": STEPS[run.path].get(run.recipe, 400_000)}
    options["steps"] *= 3 if run.variant == "3x" else 1
    options |= {"keep_best": not plain, **VARIANTS.get(run.variant, {})}
    algorithm, reward = options.pop("algorithm", "ppo"), options.pop("reward", "tracking")
    if plain:
        targets = {run.target: targets[run.target]}
    job = Job(run.seed, algorithm, reward, targets, plain, EPISODES if plain else 1, options)
    return run_job(setup, job)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(SUITES), help=", ".join(SUITES))
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    wanted = [run for name in arguments.suites for run in SUITES[name]]
    failures = run_missing({run.file: partial(result_of, run) for run in wanted}, arguments.workers)
    for file, reason in failures.items():
        print(file.name, reason)
    print("Print the tables with benchmarks/hit_tables.py.")
