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

from rba_gym.agents.acting import Actor
from rba_gym.agents.aiming import Aim
from rba_gym.agents.algorithms import ACTIVATIONS, build_algorithm, restore, state_of
from rba_gym.agents.noise import OwnNoisePolicy
from rba_gym.agents.rollouts import roll_out
from rba_gym.agents.stepping import SpacesOnly
from rba_gym.arrays import Array, FilePath
from rba_gym.attributes.model import AttributeModel, load
from rba_gym.attributes.targets import Target, checked_target, warn_if_unseen
from rba_gym.data.clips import Clips
from rba_gym.data.environments import EnvSource, NamedEnv, opened_env
from rba_gym.storage import Format, locate, under_prefix, with_prefix
from rba_gym.wrappers.observing import KEY
from rba_gym.wrappers.single import RBARewardWrapper
from rba_gym.wrappers.vec_env import RBAVecEnvWrapper

_FORMAT = Format("agent", 2)
SHIPPED_AGENTS = Path(__file__).with_name("shipped")
_POLICY_SETTINGS = ("policy", "policy_kwargs", "use_sde", "normalise", "gamma", "clone_noise")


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
    _samples: bool = field(default=False, init=False, repr=False)

    @property
    def samples(self) -> bool:
        """Whether it draws its actions, because it misses its targets without that noise."""
        return self._samples

    @samples.setter
    def samples(self, samples: bool) -> None:
        self._samples = samples
        if isinstance(self.learner.policy, OwnNoisePolicy):
            self.learner.policy.own_noise = samples

    def wrap(self, env: gym.Env[Any, Any], target: Target | None = None) -> RBARewardWrapper:
        """The environment as `predict` expects it. `set_target` on it steers the agent."""
        asked = self.resolve(target)
        return RBARewardWrapper(env, self.model, asked, observe_target=self.observes_target)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool | None = None,
    ) -> tuple[Any, Any]:
        """SB3's `predict`, for one or many observations of a `wrap`ped environment.

        By default it is deterministic unless the agent `samples`.
        """
        if self.observes_target:
            self._check_wrapped(observation)
        if self.aim:
            observation = self.aim.applied(observation)
        likeliest = not self.samples if deterministic is None else deterministic
        return Actor.of(self.learner).predict(observation, state, episode_start, likeliest)

    def _check_wrapped(self, observation: Any) -> None:
        space = self.learner.observation_space
        if isinstance(space, gym.spaces.Dict):
            wrapped = isinstance(observation, Mapping) and KEY in observation
        else:
            wrapped = isinstance(observation, np.ndarray | list)
            wrapped = wrapped and np.shape(observation)[-1:] == space.shape
        if not wrapped:
            raise ValueError(
                "This agent observes its target, and this observation has none. Step "
                "`agent.wrap(env, target)`, or record clips with `agent.rollout(target)`."
            )

    def rollout(self, target: Target | None = None, episodes: int = 5, seed: int = 0) -> Clips:
        """Whole episodes, with the environment's own observations and rewards."""
        return self.rollouts([self.resolve(target, warn=True)] * episodes, seed)

    def rollouts(self, targets: Sequence[Target], seed: int = 0, limit: int | None = None) -> Clips:
        """One episode for each target, cut short at any `limit` on its steps."""
        observed = self.model if self.observes_target else None
        asked = [self.resolve(target) for target in targets]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(seed))
            return roll_out(
                lambda batch: self.predict(batch)[0], self.env, observed, asked, seed, limit
            )

    def resolve(self, target: Target | None, warn: bool = False) -> dict[str, float]:
        """The target to pursue, if this agent can. It can `warn` if that is far from the corpus."""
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
        if warn and self.target is None:
            warn_if_unseen(self.model, checked)
        return checked

    def state(self) -> dict[str, Array]:
        """A copy of everything that training changes."""
        aim = with_prefix("aim", self.aim.arrays if self.aim else {})
        return {**state_of(self.learner), **aim, "samples": np.array([self.samples])}

    def restore(self, state: Mapping[str, Array]) -> None:
        restore(self.learner, state)
        self.samples = bool(np.any(state.get("samples")))
        if arrays := under_prefix("aim", state):
            self.aim = Aim(self.model, **arrays)

    def save(self, path: FilePath) -> None:
        """Write the policy, its normalisation, its model and its target to one pickle-free file."""
        env = NamedEnv(self.env) if isinstance(self.env, str) else self.env
        settings = {k: v for k, v in self.settings.items() if k in _POLICY_SETTINGS}
        networks = settings.get("policy_kwargs", {}).items()
        settings["policy_kwargs"] = {k: v for k, v in networks if not k.startswith("optimizer_")}
        header = {
            "algorithm": self.algorithm,
            "settings": json.loads(json.dumps(settings, default=_plain)),
            "target": self.target,
            "observes_target": self.observes_target,
            "env": [env.id, env.options] if isinstance(env, NamedEnv) else None,
        }
        model = np.frombuffer(self.model.to_bytes(), np.uint8)
        _FORMAT.save(path, header, {"model": model, **self.state()})

    @classmethod
    def load(cls, path: FilePath, env: EnvSource | None = None) -> "Agent":
        """Open a saved agent, or a shipped one by name. One trained on a factory needs `env`."""
        file = locate(path, SHIPPED_AGENTS, "agent")
        header, state = _FORMAT.read(file, lambda *parts: parts)
        with _FORMAT.blaming(file):
            algorithm, target, observes = (
                header[key] for key in ("algorithm", "target", "observes_target")
            )
            settings = {k: v for k, v in header["settings"].items() if k in _POLICY_SETTINGS}
            model = load(state["model"].tobytes())
            if target is not None or observes is not True:
                target = checked_target(model, target)
            source = _named_env(header["env"]) if env is None else env
        if source is None:
            raise ValueError(f"{str(path)!r} does not name its environment. Pass it as `env`.")
        with opened_env(source) as world, torch.random.fork_rng(devices=[]):
            venv = RBAVecEnvWrapper(SpacesOnly([world]), model, target, observe_target=observes)
            small = {} if algorithm == "ppo" else {"buffer_size": 1}
            # A model without actions accepts any, so only the policy can find them wrong.
            suspect = "" if model.inputs.actions else f"for other actions than {world.action_space}"
            with _FORMAT.blaming(file, suspect):
                chosen = {**settings, **small, "anneal": False}
                learner = build_algorithm(algorithm, chosen, venv, None)
                agent = cls(learner, model, source, algorithm, settings, target, observes)
                agent.restore(state)
        return agent


def _named_env(stored: Any) -> NamedEnv | None:
    if stored is None:
        return None
    env_id, options = stored
    return NamedEnv(env_id.strip(), {**options})


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if value not in ACTIVATIONS.values():
        raise ValueError(
            f"The setting {value!r} cannot be stored without pickle. Save `agent.state()` "
            "with NumPy, and `restore` it into the result of the same `train` call with steps=0."
        )
    return str(value.__name__)
