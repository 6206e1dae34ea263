import gymnasium as gym
import numpy as np
import pytest
import torch
from toys import Drift, drifting, lateral, pace

import rba_gym

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def clips():
    return rba_gym.collect(Drift, drifting(), episodes=60, window=10, noise=0.1)


@pytest.fixture(scope="session")
def labels(clips):
    return rba_gym.SimulatedLabeller({"pace": pace, "lateral": lateral}).label(clips, 120)


@pytest.fixture(scope="session")
def model(clips, labels):
    """Ongoing attributes of `Drift`."""
    return rba_gym.fit(clips, labels)


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "drift.rba"
    model.save(path)
    return path


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session", autouse=True)
def _registered():
    gym.register("Drift-v0", Drift)
