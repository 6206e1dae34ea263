"""Timing that both virtual environments can import."""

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
