"""The paper's two tables on our four tasks, with 50 simulated users per cell. It resumes.

python benchmarks/steering.py [--workers 2] [--seed 10]
"""

import argparse
import json
import time
import timeit
from functools import partial
from itertools import product

import gymnasium as gym
import numpy as np
from common import SEEDS, STORE, TASKS, chain_of, corpus, print_table

from rba_gym import Library, RBARewardWrapper, Steering
from rba_gym.rewards import distil_global, fit_local
from rba_gym.rewards.preference import RewardEnsemble
from rba_gym.rewards.steps import SampledSteps
from rba_gym.sweeps.runner import run_missing

USERS, ROUNDS, QUERIES, STEPS = 50, 30, 10, 400_000
# Shares of the true range, at normal and at high precision, from the paper's released code.
TOLERANCES = {
    "lane-change": [(0.063, 0.119), (0.031, 0.040)],
    "manipulator": [(0.083, 0.067), (0.017, 0.033)],
    "walker": [(0.086, 0.117), (0.017, 0.031)],
    "snake": [(0.08, 0.08, 0.08), (0.03, 0.03, 0.03)],
}
# Guan et al. 2023: success and mean feedback, in the order of TASKS.
PUBLISHED = {
    "Global": [
        "0.95 / 3.95, 1.0 / 2.8, 1.0 / 3.75, 0.85 / 4.17",
        "0.60 / 6.75, 0.80 / 7.00, 0.70 / 7.29, 0.55 / 8.00",
    ],
    "Global-L": [
        "1.0 / 3.05, 1.0 / 2.5, 0.95 / 3.78, 0.8 / 6.38",
        "0.7 / 6.79, 0.75 / 5.47, 0.75 / 6.00, 0.25 / 10.4",
    ],
    "Local": [
        "0.7 / 7.07, 0.7 / 12.23, 0.95 / 5.47, 0.55 / 6.45",
        "0.25 / 5.00, 0.45 / 19.44, 0.40 / 9.37, 0.30 / 8.16",
    ],
    "Local-L": [
        "0.9 / 5.78, 0.8 / 10.75, 0.9 / 5.16, 0.6 / 4.17",
        "0.4 / 8.63, 0.30 / 10.5, 0.40 / 6.25, 0.50 / 7.2",
    ],
    "PbRL": [
        "1.0 / 162.3, 0.6 / 159.5, 1.0 / 84.6, 0.05 / –",
        "0.35 / 286.22, 0.15 / 81.33, 0.35 / 288.0, 0.05 / –",
    ],
}
METHODS = ("Global", "Global-L", "Local", "Local-L", "PbRL", "Ours, library", "Ours", "Floor")
MANNERS = {"graded": {"graded": True}, "10% wrong": {"wrong": 0.1}}


class User:
    """Wants the true values of a held-out episode, and remarks on every attribute each round.

    One who grades says "a bit" below a gap of about 0.12 of the range and "much" above about
    0.3. Each user's own thresholds are off by a random 25%, and each look at a gap by 30%.
    A wrong answer is one of the other two among "more", "less" and "ok".
    """

    def __init__(self, task, number, tolerances, graded=False, wrong=0.0):
        self.task, self.tolerances, self.graded, self.wrong = task, tolerances, graded, wrong
        self.rng = np.random.default_rng([task.seed, number])
        self.wanted = task.values(task.held_out[number])
        self.thresholds = np.array([0.12, 0.3]) * np.exp(self.rng.normal(0, 0.25))

    def content(self, values):
        return bool((np.abs(self.wanted - values) <= self.tolerances).all())

    def remarks(self, values):
        said = {}
        for name, gap, tolerance in zip(
            self.task.names, self.wanted - values, self.tolerances, strict=True
        ):
            remark = "ok" if abs(gap) <= tolerance else "more" if gap > 0 else "less"
            if self.rng.random() < self.wrong:
                remark = self.rng.choice([x for x in ("more", "less", "ok") if x != remark])
            if self.graded and remark != "ok":
                size = abs(gap) * np.exp(self.rng.normal(0, 0.3))
                remark = ("a bit ", "", "much ")[np.searchsorted(self.thresholds, size)] + remark
            said[name] = str(remark)
        return said


class Task:
    def __init__(self, name, seed):
        self.name, self.seed, self.chain = name, seed, chain_of(name)
        self.clips, self.held_out = corpus(name, seed)
        self.truth, self.labels = self.chain.truth(self.clips), self.chain.label(self.clips, seed)
        self.model = self.chain.fit(self.clips, self.labels, seed)
        self.names = self.model.attributes
        # Like the paper's, the library holds the wanted behaviours among some hundreds of others.
        self.library = self.clips.reference() + self.held_out

    def values(self, clip):
        """True values as shares of the range."""
        truth = self.truth
        return np.array(
            [
                (f(clip) - truth.reference[x].min()) / truth.range(x)
                for x, f in truth.measures.items()
            ]
        )


def steer(user, steering):
    """Success, rounds, statements, the slowest round, and the exported target's true error."""
    statements, slowest = 0, 0.0
    for rounds in range(ROUNDS + 1):  # noqa: B007
        start = time.perf_counter()
        clip = steering.behaviour()
        slowest = max(slowest, time.perf_counter() - start)
        values = user.task.values(clip)
        if done := user.content(values) and steering.model.timing.finished(clip.ending):
            break
        said = user.remarks(values)
        statements += sum(remark != "ok" for remark in said.values())
        steering.feedback(said)
    again = done
    if agent := getattr(steering.source, "agent", None):
        again = done and user.content(
            user.task.values(agent.rollout(steering.target, 1, rounds)[0])
        )
    return [done, rounds, statements, slowest, again]


def floor(user):
    """Bisection of the true range, by an agent that does exactly what it is asked."""
    low, high, statements = np.zeros(len(user.wanted)), np.ones(len(user.wanted)), 0
    for rounds in range(ROUNDS + 1):  # noqa: B007
        middle = (low + high) / 2
        if done := user.content(middle):
            break
        ways = np.array([remark.split()[-1] for remark in user.remarks(middle).values()])
        low, high = np.where(ways == "more", middle, low), np.where(ways == "less", middle, high)
        statements += int((ways != "ok").sum())
    return [done, rounds, statements, 0.0, done]


def pbrl(users, steps, values):
    """One run serves a user at both precisions: which clip is nearer does not depend on it."""
    rng, everyone = users[0].rng, np.arange(len(values))
    ensemble, pairs, results = RewardEnsemble(steps.width, rng), np.zeros((0, 2), int), {}
    distances = np.linalg.norm(values - users[0].wanted, axis=1)
    for rounds in range(1, ROUNDS + 1):
        pairs = np.vstack([pairs, ensemble.most_disputed(steps, everyone, QUERIES)])
        ensemble.learn(steps, pairs, (np.sign(np.diff(distances[pairs])[:, 0]) + 1) / 2, 25)
        best = values[ensemble.returns(steps).mean(axis=0).argmax()]
        for user in users:
            if user.content(best):
                results.setdefault(user, [True, rounds, len(pairs), 0.0, True])
        if len(results) == len(users):
            break
    return [results.get(user, [False, ROUNDS, len(pairs), 0.0, False]) for user in users]


def source_of(task, method):
    model, clips, seed, language = task.model, task.clips.reference(), task.seed, "-L" in method
    if method.startswith("Global"):
        model = distil_global(model, clips, seed, labels=task.labels, language=language)
        return Library(model, task.library, "global"), "bisection"
    if method.startswith("Local"):
        changes = task.chain.labeller(clips, seed).label_changes(clips)
        return Library(
            fit_local(model, clips, changes, seed, language=language), task.library, "local"
        ), "belief"
    if method == "Ours, library":
        return Library(model, task.library), "belief"
    return task.chain.train(model, None, seed, clips=clips, steps=STEPS), "belief"


def results_of(name, method, seed):
    task, start = Task(name, seed), time.perf_counter()

    def users(precision, **manner):
        return [User(task, n, TOLERANCES[name][precision], **manner) for n in range(USERS)]

    if method == "PbRL":
        steps = SampledSteps.of(task.model, task.library, 12, np.random.default_rng(seed))
        values = np.array([task.values(clip) for clip in task.library])
        both = [pbrl(pair, steps, values) for pair in zip(users(0), users(1), strict=True)]
        return json.dumps(dict(enumerate(zip(*both, strict=True)))).encode()
    play, found = floor, {}
    if method != "Floor":
        source, search = source_of(task, method)
        found["seconds to fit"] = time.perf_counter() - start

        def play(user):
            return steer(user, Steering(source, search, int(user.rng.integers(2**31))))

    for precision in (0, 1):
        found[precision] = [play(user) for user in users(precision)]
        for manner, options in MANNERS.items() if method in ("Global", "Ours") else ():
            if precision and "wrong" in options:
                continue
            found[f"{precision} {manner}"] = [play(user) for user in users(precision, **options)]
    return json.dumps(found, default=bool).encode()


def cell(rows):
    done, rounds, statements, *_ = np.array(rows, float).T
    if not done.any():
        return "0%"
    return f"{done.mean():.0%} / {rounds[done > 0].mean():.1f} / {statements[done > 0].mean():.1f}"


def added_microseconds(reward):
    def per_step(env):
        def episode():
            env.reset(seed=0)
            for _ in range(20):
                env.step(np.zeros(2, np.float32))

        return min(timeit.repeat(episode, number=20, repeat=20)) / 400 * 1e6

    bare = gym.make("LaneChange-v0")
    return round(
        per_step(RBARewardWrapper(bare, "lane-change", {"gap": 0.5}, reward)) - per_step(bare), 1
    )


def report(found):
    for precision, title in enumerate(("Normal precision", "High precision")):
        rows = []
        for method, manner in product(METHODS, ("", *MANNERS)):
            key = f"{precision} {manner}".strip()
            if key in found[TASKS[0], method] and (method, manner) != ("Global", "graded"):
                rows.append(
                    [
                        f"{method}, {manner}".strip(", "),
                        *(cell(found[x, method][key]) for x in TASKS),
                    ]
                )
            if method in PUBLISHED and not manner:
                rows.append(["… published", *PUBLISHED[method][precision].split(", ")])
        again = (np.mean([row[4] for row in found[x, "Ours"][str(precision)]]) for x in TASKS)
        rows.append(["Ours, exported target replayed", *(f"{share:.0%}" for share in again)])
        print_table([title, *TASKS], rows)
    print("Slowest live round:", max(row[3] for x in TASKS for row in found[x, "Ours"]["1"]))
    for name in ("global", "local"):
        print(f"Microseconds that `{name}` adds to a step:", added_microseconds(name))
    print("Slowest Local fit:", max(found[x, "Local"]["seconds to fit"] for x in TASKS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seed", type=int, default=SEEDS[0])
    arguments = parser.parse_args()
    paths = {
        key: STORE / "steering" / f"{'-'.join(key)}-{arguments.seed}.json"
        for key in product(TASKS, METHODS)
    }
    jobs = {path: partial(results_of, *key, arguments.seed) for key, path in paths.items()}
    for path, reason in run_missing(jobs, arguments.workers).items():
        print(path.name, reason)
    report({key: json.loads(path.read_bytes()) for key, path in paths.items()})
