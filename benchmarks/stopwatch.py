"""Measurements that the peers' virtual environments can import too."""

import time

import numpy as np


def added_microseconds(bare_step, wrapped_step, steps=200, rounds=40):
    """The bare step's time and what the wrapper adds, as medians over alternating rounds."""
    times = np.zeros((rounds, 2))
    for row in times:
        for column, step in enumerate((bare_step, wrapped_step)):
            start = time.perf_counter()
            for index in range(steps):
                step(index)
            row[column] = (time.perf_counter() - start) / steps * 1e6
    return float(np.median(times[:, 0])), float(np.median(times[:, 1] - times[:, 0]))


def random_actions(envs, steps=200):
    return np.random.default_rng(0).uniform(-1, 1, (steps, envs, 6)).astype(np.float32)


def ranking_accuracy(scores, true):
    """The share of all pairs that the scores put in their true order."""
    first, second = np.triu_indices(len(true), 1)
    return float(np.mean((scores[first] > scores[second]) == (true[first] > true[second])))


def steps_per_second(env, seconds=2.0):
    """With random actions, resets included."""
    env.reset(seed=0)
    actions = [env.action_space.sample() for _ in range(500)]
    start, steps = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        if any(env.step(actions[steps % len(actions)])[2:4]):
            env.reset()
        steps += 1
    return steps / (time.perf_counter() - start)
