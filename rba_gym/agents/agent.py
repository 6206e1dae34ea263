"""A trained policy, together with all that is needed to run it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv

from rba_gym.agents.aiming import Aim
from rba_gym.agents.algorithms import ACTIVATIONS, build_algorithm, restore, state_of
from rba_gym.agents.rollouts import roll_out
from rba_gym.arrays import Array, FilePath
from rba_gym.attributes.model import AttributeModel, load
from rba_gym.attributes.targets import Target, checked_target, warn_if_unseen
from rba_gym.data.clips import Clips
from rba_gym.data.collection import EnvSource, NamedEnv, make_env, opened_env
from rba_gym.storage import Format, Header, atomic_write, locate, under_prefix, with_prefix
from rba_gym.wrappers.single import RBARewardWrapper
from rba_gym.wrappers.vec_env import RBAVecEnvWrapper

_FORMAT = Format("agent", 1)
SHIPPED_AGENTS = Path(__file__).with_name("shipped")
_POLICY_SETTINGS = ("policy", "policy_kwargs", "use_sde", "normalise", "gamma")


@dataclass
class Agent:
    """What `train` returns.

    Attributes:
        learner: the SB3 algorithm. Its observations are normalised if the settings say so.
        target: the one target that it was trained for, or None if it takes any.
        observes_target: whether its observations include the target and the running strengths.
        curve: (steps, quality) at each trial of its training: the model's view, from 0 to 1.
        aim: turns the observed target into the goal that the policy is shown.
    """

    learner: BaseAlgorithm = field(repr=False)
    model: AttributeModel = field(repr=False)
    env: EnvSource
    algorithm: str
    settings: dict[str, Any] = field(repr=False)
    target: dict[str, float] | None
    observes_target: bool
    curve: list[tuple[int, float]] = field(default_factory=list, repr=False)
    aim: Aim | None = field(default=None, repr=False)

    def wrap(self, env: gym.Env[Any, Any], target: Target | None = None) -> RBARewardWrapper:
        """The environment as `predict` expects it. `set_target` on it steers the agent."""
        asked = self.resolve(target)
        return RBARewardWrapper(env, self.model, asked, observe_target=self.observes_target)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        """SB3's `predict`, for one or many observations of a `wrap`ped environment."""
        if self.aim:
            observation = self.aim.applied(observation)
        if normaliser := self.learner.get_vec_normalize_env():
            observation = normaliser.normalize_obs(observation)
        return self.learner.predict(observation, state, episode_start, deterministic)

    def rollout(self, target: Target | None = None, episodes: int = 5, seed: int = 0) -> Clips:
        """Whole episodes, with the environment's own observations and rewards."""
        if self.target is None:
            warn_if_unseen(self.model, self.resolve(target))
        return self.rollouts([self.resolve(target)] * episodes, seed)

    def rollouts(self, targets: Sequence[Target], seed: int = 0) -> Clips:
        """One episode for each target."""
        observed = self.model if self.observes_target else None
        asked = [self.resolve(target) for target in targets]
        return roll_out(lambda batch: self.predict(batch)[0], self.env, observed, asked, seed)

    def resolve(self, target: Target | None) -> dict[str, float]:
        """The target to pursue, if this agent can."""
        if target is None:
            if self.target is None:
                example = {self.model.attributes[0]: 0.8}
                raise ValueError(f"This agent takes any target. Give one, such as {example}.")
            return self.target
        checked = checked_target(self.model, target)
        if self.target is not None and checked != self.target:
            raise ValueError(
                f"This agent was trained for {self.target} alone, not {checked}. Train one with no "
                "target to get an agent that takes any."
            )
        return checked

    def state(self) -> dict[str, Array]:
        """A copy of everything that training changes."""
        return {**state_of(self.learner), **with_prefix("aim", self.aim.arrays if self.aim else {})}

    def restore(self, state: Mapping[str, Array]) -> None:
        restore(self.learner, state)
        if arrays := under_prefix("aim", state):
            self.aim = Aim(self.model, **arrays)

    def save(self, path: FilePath) -> None:
        """Write the policy, its normalisation, its model and its target to one pickle-free file."""
        env = NamedEnv(self.env) if isinstance(self.env, str) else self.env
        settings = {k: v for k, v in self.settings.items() if k in _POLICY_SETTINGS}
        header = {
            "algorithm": self.algorithm,
            "settings": json.loads(json.dumps(settings, default=_activation_name)),
            "target": self.target,
            "observes_target": self.observes_target,
            "env": [env.id, env.options] if isinstance(env, NamedEnv) else None,
        }
        model = np.frombuffer(self.model.to_bytes(), np.uint8)
        with atomic_write(path) as file:
            _FORMAT.write(file, header, {"model": model, **self.state()})

    @classmethod
    def load(cls, path: FilePath, env: EnvSource | None = None) -> "Agent":
        """Open a saved agent, or a shipped one by name. One trained on a factory needs `env`."""

        def parts(header: Header, arrays: dict[str, Array]) -> Any:
            return header, arrays, load(arrays["model"].tobytes())

        header, arrays, model = _FORMAT.read(locate(path, SHIPPED_AGENTS, "agent"), parts)
        if env is None and header["env"] is None:
            raise ValueError(f"{str(path)!r} does not name its environment. Pass it as `env`.")
        source = NamedEnv(*header["env"]) if env is None else env
        algorithm, target, observes = (
            header["algorithm"],
            header["target"],
            header["observes_target"],
        )
        settings = {k: v for k, v in header["settings"].items() if k in _POLICY_SETTINGS}
        with opened_env(source) as world, torch.random.fork_rng(devices=[]):
            base = DummyVecEnv([lambda: make_env(world)])
            venv = RBAVecEnvWrapper(base, model, target, observe_target=observes)
            small = {} if algorithm == "ppo" else {"buffer_size": 1}
            learner = build_algorithm(algorithm, {**settings, **small, "anneal": False}, venv, None)
        agent = cls(learner, model, source, algorithm, settings, target, observes)
        agent.restore(arrays)
        return agent


def _activation_name(value: Any) -> str:
    if value not in ACTIVATIONS.values():
        raise ValueError(
            f"The setting {value!r} cannot be stored without pickle. Save this agent SB3's way, "
            "with `agent.learner.save`."
        )
    return str(value.__name__)
