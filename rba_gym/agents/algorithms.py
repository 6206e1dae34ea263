"""Building an SB3 algorithm from plain settings."""

import inspect
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import DQN, PPO, SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecNormalize, VecTransposeImage

from rba_gym.agents.noise import OwnNoisePolicy
from rba_gym.agents.stepping import CountingFromZero, first_action
from rba_gym.arrays import Array
from rba_gym.data.environments import EnvSource, opened_env
from rba_gym.data.policies import is_continuous
from rba_gym.storage import under_prefix, with_prefix
from rba_gym.wrappers.observing import SMALLEST_IMAGE

_ALGORITHMS: dict[str, Any] = {"ppo": PPO, "sac": SAC, "td3": TD3, "dqn": DQN}
_OURS = ("envs", "normalise", "anneal", "critic_rate", "noise", "clone_noise")
ACTIVATIONS = {
    name.lower(): getattr(torch.nn, name) for name in torch.nn.modules.activation.__all__
}
_TD3_NOISE = 0.2


def full_settings(
    algorithm: str, changes: Mapping[str, Any] | None = None, cases: Sequence[str] = ()
) -> dict[str, Any]:
    """The algorithm's defaults, then those for each of the `cases`, then `changes`."""
    if algorithm not in _ALGORITHMS:
        raise ValueError(f"Unknown algorithm {algorithm!r}. Use one of {', '.join(_ALGORITHMS)}.")
    allowed = {*_OURS, *inspect.signature(_ALGORITHMS[algorithm]).parameters} - {"env", "seed"}
    if unknown := set(changes or ()) - allowed:
        raise ValueError(f"{algorithm} has no setting {sorted(unknown)}. It has {sorted(allowed)}.")
    if (noise := (changes or {}).get("noise")) is not None and np.shape(noise) != (2,):
        raise ValueError(f"noise={noise} must be a first and a last size, such as [0.15, 0.03].")
    defaults = tomllib.loads(Path(__file__).with_name("defaults.toml").read_text("utf-8"))
    settings = {"normalise": False, "anneal": False, **defaults[algorithm]}
    for case in cases:
        settings |= defaults[case].get(algorithm, {})
    return {**settings, **(changes or {})}


def check_choice(env: EnvSource, algorithm: str, changes: Mapping[str, Any] | None) -> None:
    """Refuse now an algorithm or settings that training on `env` would refuse later."""
    full_settings(algorithm, changes)
    with opened_env(env) as world:
        _check_action_space(algorithm, world.action_space)


def _check_action_space(algorithm: str, space: spaces.Space[Any]) -> None:
    needed = {"sac": spaces.Box, "td3": spaces.Box, "dqn": spaces.Discrete}.get(algorithm)
    if needed and not isinstance(space, needed):
        raise ValueError(f"{algorithm} needs {needed.__name__} actions, not {space}. Use ppo.")
    if isinstance(space, spaces.Dict | spaces.Tuple):
        raise ValueError(f"SB3 needs one array of actions, not {space}. Join them in a wrapper.")
    if isinstance(space, spaces.Box) and not space.is_bounded():
        raise ValueError(f"SB3 needs bounded actions, not {space}. Give them a low and a high.")
    if isinstance(space, spaces.Box) and np.dtype(space.dtype).kind != "f":
        raise ValueError(f"SB3 would take fractional actions in {space}. Make it a MultiDiscrete.")


def build_algorithm(
    algorithm: str, settings: Mapping[str, Any], venv: VecEnv, seed: int | None
) -> BaseAlgorithm:
    _check_action_space(algorithm, venv.action_space)
    options = {name: value for name, value in settings.items() if name not in _OURS}
    space = venv.observation_space
    parts = space.values() if isinstance(space, spaces.Dict) else [space]
    if any(isinstance(part, spaces.Dict | spaces.Tuple) for part in parts):
        raise ValueError(
            "SB3 cannot read Tuples or nested Dicts. Wrap the environment in FlattenObservation."
        )
    if np.any(first_action(venv.action_space)):
        venv = CountingFromZero(venv)
    images: list[Any] = [part for part in parts if is_image_space(part)]
    if not all(map(is_image_space_channels_first, images)):
        venv = VecTransposeImage(venv)  # SB3 would add it outside, where replay buffers miss it.
    if algorithm == "dqn" and isinstance(space, spaces.Dict):
        options["n_steps"] = 1  # SB3 has no buffer for more.
    if settings["normalise"]:
        keys = None
        if isinstance(space, spaces.Dict):
            keys = [key for key, part in space.items() if is_continuous(part)]
        scales_inputs = bool(keys) or is_continuous(space)
        venv = VecNormalize(
            venv, norm_obs=scales_inputs, norm_obs_keys=keys, gamma=options["gamma"]
        )
    if settings["anneal"] and not callable(options["learning_rate"]):
        options["learning_rate"] = LinearSchedule(options["learning_rate"], 0.0, 1.0)
    if algorithm == "td3":
        zeros = np.zeros(venv.action_space.shape or ())
        options.setdefault("action_noise", NormalActionNoise(zeros, zeros + _TD3_NOISE))
    options["policy_kwargs"] = dict(options.get("policy_kwargs", {}))  # SB3 writes into it.
    if isinstance(activation := options["policy_kwargs"].get("activation_fn"), str):
        if activation.lower() not in ACTIVATIONS:
            raise ValueError(
                f"Unknown activation {activation!r}. Name one of torch's, like 'relu'."
            )
        options["policy_kwargs"]["activation_fn"] = ACTIVATIONS[activation.lower()]
    plain = (
        "CnnPolicy"
        if is_image_space(space) and sorted(space.shape or ())[1] >= SMALLEST_IMAGE
        else "MlpPolicy"
    )
    if (
        algorithm == "ppo"
        and settings.get("clone_noise")
        and isinstance(venv.action_space, spaces.Box)
    ):
        options.setdefault("policy", OwnNoisePolicy)
    options.setdefault("policy", "MultiInputPolicy" if isinstance(space, spaces.Dict) else plain)
    options.setdefault("device", "cpu")
    plain_seed = None if seed is None else int(seed)
    learner: BaseAlgorithm = _ALGORITHMS[algorithm](env=venv, seed=plain_seed, **options)
    return learner


def observation_statistics(learner: BaseAlgorithm) -> dict[str, Any]:
    """The running mean and variance of each normalised part of the observation."""
    normaliser = learner.get_vec_normalize_env()
    if normaliser is None or not normaliser.norm_obs:
        return {}
    statistics = normaliser.obs_rms
    return statistics if isinstance(statistics, dict) else {"observation": statistics}


def state_of(learner: BaseAlgorithm) -> dict[str, Array]:
    """A copy of the networks' weights, the normalisation and SAC's temperature."""
    weights = {k: v.cpu().numpy().copy() for k, v in learner.policy.state_dict().items()}
    statistics = {
        key: np.stack(np.broadcast_arrays(part.mean, part.var, part.count))
        for key, part in observation_statistics(learner).items()
    }
    state = {**with_prefix("policy", weights), **with_prefix("normalisation", statistics)}
    if normaliser := learner.get_vec_normalize_env():
        returns = normaliser.ret_rms
        state["returns"] = np.array([returns.mean, returns.var, returns.count])
    if (temperature := getattr(learner, "log_ent_coef", None)) is not None:
        state["temperature"] = temperature.detach().cpu().numpy().copy()
    return state


def restore(learner: BaseAlgorithm, state: Mapping[str, Array]) -> None:
    weights = under_prefix("policy", state)
    learner.policy.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    for key, part in observation_statistics(learner).items():
        part.mean, part.var, counts = state[f"normalisation/{key}"]
        part.count = float(counts.max())
    if "returns" in state and (normaliser := learner.get_vec_normalize_env()):
        returns = normaliser.ret_rms
        returns.mean, returns.var, returns.count = state["returns"]
    if (
        "temperature" in state
        and (temperature := getattr(learner, "log_ent_coef", None)) is not None
    ):
        temperature.data.copy_(torch.tensor(state["temperature"]))
