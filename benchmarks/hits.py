"""Hit rates of trained agents, judged by true attributes.

python benchmarks/hits.py SUITE... [--workers 2]
"""

import argparse
import time
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import SEEDS, STORE, TASKS, chain_of, corpus, print_table
from joblib import Parallel, delayed

import rba_gym
from rba_gym.data.tables import write_table
from rba_gym.rewards import distil_global

EPISODES, CONDITIONED_TARGETS = 10, 50
FROM_SCRATCH = {
    "ppo": {},
    "ppo-800k": {"steps": 800_000},
    "global": {"reward": "global"},
    "sac": {"algorithm": "sac", "steps": 60_000},
    "td3": {"algorithm": "td3", "steps": 60_000},
    "dqn": {"algorithm": "dqn", "steps": 150_000},
}
CONDITIONED = {"train": {"steps": 150_000}, "clone": {"steps": 0}}


class Job(NamedTuple):
    recipe: str
    method: str
    wrong: float
    seed: int
    target: int

    @property
    def path(self):
        return STORE / "hits" / ("_".join(map(str, self)) + ".csv")


def jobs(recipes, methods, seeds, targets=1, wrong=(0.0,)):
    return [Job(*job) for job in product(recipes, methods, wrong, SEEDS[:seeds], range(targets))]


CLASSIC = ("pendulum", "half-cheetah")
QUICK = (*CLASSIC, "lane-change", "walker")
SUITES = {
    "classic": jobs(CLASSIC, ["ppo"], seeds=3, targets=5),
    "tasks": jobs(TASKS, ["ppo"], seeds=6),
    "off-policy": jobs(["pendulum"], ["sac", "td3"], seeds=3) + jobs(["cart-pole"], ["dqn"], 3),
    "hopper": jobs(["hopper"], ["ppo-800k"], seeds=3),
    "global": jobs(QUICK, ["global"], seeds=3),
    "wrong-labels": jobs(QUICK, ["ppo"], seeds=3, wrong=[0.1]),
    "conditioned": jobs([*TASKS, *CLASSIC, "hopper"], ["clone", "train"], seeds=3),
}


def run(job):
    chain = chain_of(job.recipe)
    chain.recipe.labels.mistake_rate = job.wrong
    clips, held_out = corpus(job.recipe, job.seed)
    truth = chain.truth(clips)
    model = chain.fit(clips, chain.label(clips, job.seed), job.seed)
    if job.method == "global":
        model = distil_global(model, clips, job.seed)
    order = np.random.default_rng(job.seed).permutation(len(held_out))
    targets = [truth.target_like(held_out[i]) for i in np.resize(order, CONDITIONED_TARGETS)]
    start = time.perf_counter()
    if job.method in CONDITIONED:
        agent = chain.train(model, None, job.seed, clips=clips, **CONDITIONED[job.method])
        episodes = 1
    else:
        targets, options = [targets[job.target]], FROM_SCRATCH[job.method]
        agent = chain.train(
            model, targets[0], 10 * job.seed + job.target, keep_best=False, **options
        )
        episodes = EPISODES
    seconds = time.perf_counter() - start
    table = rba_gym.evaluate(agent, targets, truth=truth, episodes=episodes).assign(seconds=seconds)
    write_table(job.path, table.columns, table.itertuples(index=False))


def report(suite):
    tables = [pd.read_csv(job.path).assign(**job._asdict()) for job in suite if job.path.exists()]
    rows = []
    for key, runs in pd.concat(tables).groupby(["recipe", "method", "wrong"], sort=False):
        shares = [f"{runs[column].mean():.0%}" for column in ("coarse_hit", "fine_hit", "finished")]
        by_seed = (
            ", ".join(f"{100 * share:.0f}" for share in runs.groupby("seed")[column].mean())
            for column in ("coarse_hit", "fine_hit")
        )
        error = runs.filter(like="error/").mean(axis=1).mean()
        rows.append([*key[:2], *shares, f"{error:.1%}", *by_seed, f"{runs.seconds.max():.0f}"])
    columns = (
        "Recipe|Method|Coarse|Fine|Finished|Mean error|Coarse by seed|Fine by seed|Slowest (s)"
    )
    print_table(columns.split("|"), rows)


def report_verdicts(suite):
    """How the verdict, which sees no true values, sorts the agents trained for one target."""
    tables = [pd.read_csv(j.path) for j in suite if j.method in FROM_SCRATCH and j.path.exists()]
    rows = []
    for name, low, high in (
        ("80% or more", 0.8, 1.1),
        ("between", 0.5, 0.8),
        ("under 50%", 0, 0.5),
    ):
        trusted = [rba_gym.verdict(t).trusted for t in tables if low <= t.coarse_hit.mean() < high]
        rows.append([name, sum(trusted), len(trusted) - sum(trusted)])
    print_table(["True coarse hits", "Trusted", "Doubted"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=list(SUITES))
    parser.add_argument("--workers", type=int, default=2, help="0 reports what is done")
    arguments = parser.parse_args()
    for name in arguments.suites:
        if arguments.workers:
            missing = [job for job in SUITES[name] if not job.path.exists()]
            pool = Parallel(arguments.workers)
            pool(delayed(corpus)(*key) for key in {(job.recipe, job.seed) for job in missing})
            pool(delayed(run)(job) for job in missing)
        print(f"## {name}\n")
        report(SUITES[name])
    report_verdicts([job for name in arguments.suites for job in SUITES[name]])
