"""Everything that can choose actions for `collect`, behind one interface."""

import copy
import json
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from gymnasium import Env, Space, spaces

from rba_gym.arrays import Array, FilePath

Act = Callable[[Any], Any]


class Demonstrator(ABC):
    """A policy that picks a new style for each episode."""

    @abstractmethod
    def begin(self, env: Env[Any, Any], rng: np.random.Generator) -> Act:
        """Return the function from observation to action for the episode that has just begun."""


class _RandomPlay(Demonstrator):
    def begin(self, env: Env[Any, Any], rng: np.random.Generator) -> Act:
        space = _seeded_copy(env.action_space, rng)
        return lambda observation: space.sample()


class _Function(Demonstrator):
    def __init__(self, act: Act) -> None:
        self._act = act

    def begin(self, env: Env[Any, Any], rng: np.random.Generator) -> Act:
        return self._act


class _Predictor(Demonstrator):
    """Anything with SB3's `predict`, recurrent or not."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self._normaliser = getattr(agent, "get_vec_normalize_env", lambda: None)()

    def begin(self, env: Env[Any, Any], rng: np.random.Generator) -> Act:
        state = None

        def act(observation: Any) -> Any:
            nonlocal state
            if self._normaliser is not None:
                observation = self._normaliser.normalize_obs(observation)
            action, state = self._agent.predict(observation, state, deterministic=True)
            return action[()]  # A 0-d array cannot index the tables of toy-text environments.

        return act


class Varied(Demonstrator):
    """A different variation on one policy in each episode, which spreads its behaviour.

    Each Box action gets its own gain and offset, and all get a lag. Other actions get the lag
    alone, as a chance of being repeated. `amount` is the largest spread of the gains.
    """

    def __init__(self, policy: Any, amount: float = 0.3) -> None:
        self._policy, self._amount = as_demonstrator(policy), amount

    def begin(self, env: Env[Any, Any], rng: np.random.Generator) -> Act:
        act, space, size = (
            self._policy.begin(env, rng),
            env.action_space,
            self._amount * rng.random(),
        )
        lag, last = min(size * abs(rng.normal()), 0.8), None
        if not is_continuous(space):

            def sticky(observation: Any) -> Any:
                nonlocal last
                action = act(observation)
                last = action if last is None or rng.random() > lag else last
                return last

            return sticky
        gain = np.exp(size * (rng.normal() + rng.normal(size=space.shape)))
        offset = size * half_range(space) * rng.normal(size=space.shape) / 2

        def varied(observation: Any) -> Any:
            nonlocal last
            action = gain * act(observation) + offset
            last = action if last is None else lag * last + (1 - lag) * action
            return last.clip(space.low, space.high).astype(space.dtype)

        return varied


def as_demonstrator(policy: Any, trust_checkpoints: bool = False) -> Demonstrator:
    if isinstance(policy, type):
        policy = policy()
    if isinstance(policy, Demonstrator):
        return policy
    if policy is None or (isinstance(policy, str) and policy == "random"):
        return _RandomPlay()
    if isinstance(policy, str | PathLike):
        return _Predictor(_load_checkpoint(policy, trust_checkpoints))
    if hasattr(policy, "predict"):
        return _Predictor(policy)
    if callable(policy):
        return _Function(policy)
    raise ValueError(
        f"{policy!r} is not a policy. Give an SB3 agent, a checkpoint's path, a function from "
        "observation to action, a Demonstrator, or 'random'."
    )


def with_noise(act: Act, space: Space[Any], noise: float, rng: np.random.Generator) -> Act:
    """Add Gaussian noise to Box actions, in half-ranges; replace others with that probability."""
    if noise == 0:
        return act
    if is_continuous(space):
        scale = noise * half_range(space)

        def perturbed(observation: Any) -> Any:
            action = act(observation) + scale * rng.standard_normal(space.shape)
            return action.clip(space.low, space.high).astype(space.dtype)

        return perturbed
    sampler = _seeded_copy(space, rng)

    def sometimes_random(observation: Any) -> Any:
        action = act(observation)  # Always called, so that a policy with memory sees each step.
        return sampler.sample() if rng.random() < noise else action

    return sometimes_random


def is_continuous(space: Space[Any]) -> TypeGuard[spaces.Box]:
    return isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)


def half_range(space: spaces.Box) -> Array:
    half = (space.high.astype(float) - space.low) / 2
    return np.where(np.isfinite(half), half, 1.0)


def _seeded_copy(space: Space[Any], rng: np.random.Generator) -> Space[Any]:
    space = copy.deepcopy(space)
    space.seed(int(rng.integers(2**31)))
    return space


def _load_checkpoint(path: FilePath, trusted: bool) -> Any:
    file = Path(path) if Path(path).is_file() else Path(f"{path}.zip")
    if not zipfile.is_zipfile(file) or "data" not in zipfile.ZipFile(file).namelist():
        raise ValueError(f"{str(path)!r} is not an SB3 checkpoint. Give the zip that `save` wrote.")
    if not trusted:
        raise ValueError(
            f"{str(path)!r} is an SB3 checkpoint, and loading one unpickles it, which can run any "
            "code. If you trust the file, load it and pass the agent, or give `collect` "
            "trust_checkpoints=True (--trust-checkpoints)."
        )
    import stable_baselines3 as sb3
    import torch

    with zipfile.ZipFile(file) as archive:
        settings = json.loads(archive.read("data"))
    # A checkpoint does not name its algorithm, but each has a setting that the later ones lack.
    marks = {
        "clip_range": sb3.PPO,
        "gae_lambda": sb3.A2C,
        "target_entropy": sb3.SAC,
        "policy_delay": sb3.TD3,
        "exploration_fraction": sb3.DQN,
    }
    for setting, algorithm in marks.items():
        if setting in settings:
            # With its stored seed, loading would reseed the user's random numbers.
            with torch.random.fork_rng(devices=[]):
                return algorithm.load(file, device="cpu", seed=None)  # type: ignore[attr-defined]
    raise ValueError(f"{str(path)!r} is from an unknown algorithm. Load it and pass the agent.")
