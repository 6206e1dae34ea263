"""PbRL and PEBBLE on Pendulum, from simulated preferences for the higher native return."""

import json
from functools import partial
from itertools import product

import numpy as np
from common import SEEDS, STORE, print_table

import rba_gym
from rba_gym.agents.native import native_agent
from rba_gym.sweeps.runner import run_missing

ENV, STEPS = "Pendulum-v1", {"pbrl": 300_000, "pebble": 60_000}
SETTINGS = {"pbrl": {"gamma": 0.95, "n_steps": 64}, "pebble": {}}


def native_return(clip):
    return clip.infos["native_reward"].sum()


def returns(method, seed):
    labeller = rba_gym.SimulatedLabeller({"better": native_return})
    options = {"steps": STEPS[method], "settings": SETTINGS[method], "seed": seed}
    taught, _ = rba_gym.train_on_preferences(ENV, labeller, method=method, **options)
    native = native_agent(ENV, taught.model, algorithm=taught.algorithm, **options)
    played = [agent.rollout(episodes=50) for agent in (taught, native)]
    played.append(rba_gym.collect(ENV, episodes=50))
    return json.dumps([np.mean(list(map(native_return, x))) for x in played]).encode()


if __name__ == "__main__":
    paths = {
        key: STORE / "preferences" / f"{key[0]}-{key[1]}.json" for key in product(STEPS, SEEDS[:3])
    }
    print(*run_missing({path: partial(returns, *key) for key, path in paths.items()}).values())
    rows = []
    for method in STEPS:
        found = np.array([json.loads(paths[method, seed].read_bytes()) for seed in SEEDS[:3]])
        rows.append([method, *(", ".join(f"{x:.0f}" for x in column) for column in found.T)])
    print_table(["Method", "From 400 preferences", "On the native reward", "Random play"], rows)
