"""Time and peak memory at the usual size and beyond it. Each case runs in its own process."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import print_table

import rba_gym
from rba_gym import tabular
from rba_gym.rewards import distil_global


def corpus(clips, steps, labels):
    """Random walks of HalfCheetah's width, with two attributes."""
    rng = np.random.default_rng(0)
    observations = [
        rng.normal(size=(steps + 1, 17)).cumsum(axis=0) / steps**0.5 for _ in range(clips)
    ]
    data = rba_gym.Clips.from_arrays(observations, rng.uniform(-1, 1, (clips, steps, 6)))
    measures = {
        "x": lambda c: c.observations[:, 8].mean(),
        "y": lambda c: c.observations[:, 0].std(),
    }
    return data, rba_gym.SimulatedLabeller(measures).label(data, labels // 2)


def fitting(*size):
    clips, labels = corpus(*size)
    return lambda: rba_gym.fit(clips, labels)


def distilling(*size):
    clips, labels = corpus(*size)
    model = rba_gym.fit(clips, labels)
    return lambda: distil_global(model, clips)


def storing(*size):
    clips, _ = corpus(*size)

    def work():
        with tempfile.TemporaryDirectory() as folder:
            clips.save(Path(folder, "clips"))
            rba_gym.Clips.load(Path(folder, "clips"))

    return work


def solving(solver, states, reach):
    """Two actions with three outcomes each, at most `reach` states away; γ = 0.99."""
    rng = np.random.default_rng(0)
    state, action = np.repeat(np.arange(states), 6), np.tile([0, 0, 0, 1, 1, 1], states)
    successor = (state + rng.integers(-reach, reach + 1, len(state))) % states
    chances, rewards = rng.dirichlet([1, 1, 1], 2 * states).ravel(), rng.normal(size=len(state))
    ends = rng.random(len(state)) < 0.001
    mdp = tabular.FiniteMDP(state, action, chances, successor, rewards, ends, np.eye(1, states)[0])
    return lambda: getattr(tabular, solver)(mdp, gamma=0.99)


def helping():
    command = [sys.executable, "-m", "rba_gym", "--help"]
    return lambda: subprocess.run(command, capture_output=True, check=True)


CASES = {
    "`fit`: 400 clips of 50 steps, 400 labels": (fitting, 400, 50, 400),
    "`fit`: 4,000 clips of 50 steps, 4,000 labels": (fitting, 4_000, 50, 4_000),
    "`fit`: 20,000 clips of 50 steps (1M), 400 labels": (fitting, 20_000, 50, 400),
    "`fit`: 1,000 clips of 1,000 steps (1M), 400 labels": (fitting, 1_000, 1_000, 400),
    "`distil_global`: 400 clips of 50 steps": (distilling, 400, 50, 400),
    "Saving and loading 1M steps": (storing, 20_000, 50, 2),
    **{
        f"`{solver}`: 100,000 states, {shape}": (solving, solver, 100_000, reach)
        for solver in ("policy_values", "policy_iteration", "value_iteration")
        for shape, reach in (("a ring", 2), ("well mixed", 50_000))
    },
    "`rba-gym --help`": (helping,),
}

if __name__ == "__main__":
    if sys.argv[1:]:
        prepare, *size = CASES[sys.argv[1]]
        job, start = prepare(*size), time.perf_counter()
        job()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{time.perf_counter() - start:.2f} {peak:.2f}")
    else:
        runs = {
            name: subprocess.check_output([sys.executable, __file__, name], text=True)
            for name in CASES
        }
        print_table(
            ["Work", "Seconds", "Peak GB"], [[name, *out.split()] for name, out in runs.items()]
        )
