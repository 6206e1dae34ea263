"""A trained policy, together with all that is needed to run it."""

from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv

from rba_gym.agents.algorithms import build_algorithm
from rba_gym.arrays import Array, FilePath
from rba_gym.attributes.model import AttributeModel, load
from rba_gym.attributes.targets import Target, checked_target
from rba_gym.data.clips import Clips
from rba_gym.data.collection import EnvSource, NamedEnv, collect, make_env, opened_env
from rba_gym.data.policies import Act, Demonstrator
from rba_gym.storage import Format, Header, atomic_write, under_prefix, with_prefix
from rba_gym.wrappers.core import Scorer
from rba_gym.wrappers.vec_env import RBAVecEnvWrapper

_FORMAT = Format("agent", 1)
_POLICY_SETTINGS = ("policy", "policy_kwargs", "use_sde", "normalise", "gamma")


@dataclass
class Agent:
    """What `train` returns.

    Attributes:
        learner: the SB3 algorithm. Its observations are normalised if the settings say so.
        target: the one target that it was trained for, or None if it takes any.
        observes_target: whether its observations include the target and the running strengths.
    """

    learner: BaseAlgorithm = field(repr=False)
    model: AttributeModel = field(repr=False)
    env: EnvSource
    algorithm: str
    settings: dict[str, Any] = field(repr=False)
    target: dict[str, float] | None
    observes_target: bool

    def policy(self, target: Target | None = None, deterministic: bool = True) -> Demonstrator:
        """The agent pursuing a target, as a policy for `collect`."""
        return _Pursuit(self, self.resolve(target), deterministic)

    def rollout(
        self,
        target: Target | None = None,
        episodes: int = 5,
        seed: int = 0,
        *,
        deterministic: bool = True,
    ) -> Clips:
        """Whole episodes, with the environment's own observations and rewards."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            return collect(self.env, self.policy(target, deterministic), episodes=episodes, seed=seed)

    def resolve(self, target: Target | None) -> dict[str, float]:
        """The target to pursue, if this agent can."""
        if target is None and self.target is not None:
            return self.target
        checked = checked_target(self.model, target or {})
        if self.target is not None and checked != self.target:
            raise ValueError(
                f"This agent was trained for {self.target} alone, not {checked}. Train one with no "
                "target to get an agent that takes any."
            )
        return checked

    def save(self, path: FilePath) -> None:
        """Write the policy, its normalisation, its model and its target to one pickle-free file."""
        env = NamedEnv(self.env) if isinstance(self.env, str) else self.env
        header = {
            "algorithm": self.algorithm,
            "settings": {k: v for k, v in self.settings.items() if k in _POLICY_SETTINGS},
            "target": self.target,
            "observes_target": self.observes_target,
            "env": [env.id, env.options] if isinstance(env, NamedEnv) else None,
        }
        weights = {k: v.cpu().numpy() for k, v in self.learner.policy.state_dict().items()}
        arrays = {"model": np.frombuffer(self.model.to_bytes(), np.uint8)}
        for key, statistics in _observation_statistics(self.learner).items():
            arrays[f"normalisation/{key}"] = np.stack([statistics.mean, statistics.var])
        with atomic_write(path) as file:
            _FORMAT.write(file, header, {**arrays, **with_prefix("policy", weights)})

    @classmethod
    def load(cls, path: FilePath, env: EnvSource | None = None) -> "Agent":
        """Open a saved agent. Pass `env` if it was trained on a factory instead of an id."""

        def parts(header: Header, arrays: dict[str, Array]) -> Any:
            return header, arrays, load(arrays["model"].tobytes())

        header, arrays, model = _FORMAT.read(path, parts)
        if env is None and header["env"] is None:
            raise ValueError(f"{str(path)!r} does not name its environment. Pass it as `env`.")
        source = NamedEnv(*header["env"]) if env is None else env
        algorithm, target, observes = header["algorithm"], header["target"], header["observes_target"]
        settings = {k: v for k, v in header["settings"].items() if k in _POLICY_SETTINGS}
        with opened_env(source) as world, torch.random.fork_rng(devices=[]):
            base = DummyVecEnv([lambda: make_env(world)])
            venv = RBAVecEnvWrapper(base, model, target, observe_target=observes)
            small = {} if algorithm == "ppo" else {"buffer_size": 1}
            learner = build_algorithm(algorithm, {**settings, **small, "anneal": False}, venv, None)
        weights = under_prefix("policy", arrays)
        learner.policy.load_state_dict({k: torch.tensor(v) for k, v in weights.items()})
        for key, statistics in _observation_statistics(learner).items():
            statistics.mean, statistics.var = arrays[f"normalisation/{key}"]
        return cls(learner, model, source, algorithm, settings, target, observes)


def _observation_statistics(learner: BaseAlgorithm) -> dict[str, Any]:
    normaliser = learner.get_vec_normalize_env()
    if normaliser is None or not normaliser.norm_obs:
        return {}
    statistics = normaliser.obs_rms
    return statistics if isinstance(statistics, dict) else {"observation": statistics}


class _Pursuit(Demonstrator):
    def __init__(self, agent: Agent, target: Target, deterministic: bool) -> None:
        self._agent, self._target, self._deterministic = agent, target, deterministic

    def begin(self, env: gym.Env[Any, Any], rng: np.random.Generator) -> Act:
        learner, scorer, last_action = self._agent.learner, None, None
        normaliser = learner.get_vec_normalize_env()
        if self._agent.observes_target:
            spaces = env.observation_space, env.action_space
            scorer = Scorer(self._agent.model, self._target, 1, *spaces, observe_target=True)

        def act(observation: Any) -> Any:
            nonlocal last_action
            if scorer:
                if last_action is None:
                    scorer.begin(observation)
                else:
                    scorer.step(last_action, observation, [0.0], {})
                observation = scorer.observe(observation, 0)
            if normaliser:
                observation = normaliser.normalize_obs(observation)
            last_action = learner.predict(observation, deterministic=self._deterministic)[0][()]
            return last_action

        return act
