"""Ordinary training on an environment's own reward, as a baseline and as a source of clips."""

import copy
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm

from rba_gym.agents.agent import Agent
from rba_gym.agents.algorithms import build_algorithm, full_settings
from rba_gym.agents.stepping import first_action, learn, make_vec_env
from rba_gym.agents.training import DEFAULT_STEPS
from rba_gym.attributes.model import AttributeModel
from rba_gym.data.environments import EnvSource


class Snapshot:
    """A learner's policy and normalisation as they are now, as a policy for `collect`."""

    def __init__(self, learner: BaseAlgorithm) -> None:
        assert learner.env
        self._policy = copy.deepcopy(learner.policy)
        self._first_action = first_action(learner.env.unwrapped.action_space)
        self._normaliser = copy.deepcopy(learner.get_vec_normalize_env())

    def __call__(self, observation: Any) -> Any:
        seen = self._normaliser.normalize_obs(observation) if self._normaliser else observation
        return self._policy.predict(seen, deterministic=True)[0][()] + self._first_action


def native_snapshots(env: EnvSource, steps: int, count: int, seed: int) -> list[Snapshot]:
    """Train PPO on the environment's own reward, and keep `count` evenly spaced policies."""
    chosen = full_settings("ppo", cases=["native"])
    snapshots: list[Snapshot] = []

    def keep() -> None:
        if len(snapshots) < count and learner.num_timesteps * count >= steps * (len(snapshots) + 1):
            snapshots.append(Snapshot(learner))

    with closing(make_vec_env(env, chosen["envs"])) as venv:
        learner = build_algorithm("ppo", chosen, venv, seed)
        learn(learner, steps, "Training on the native reward", keep)
    return snapshots


def native_agent(
    env: EnvSource,
    model: AttributeModel,
    *,
    seed: int,
    algorithm: str,
    steps: int = DEFAULT_STEPS,
    settings: Mapping[str, Any] | None = None,
) -> Agent:
    """An agent that knows nothing of the model, which only scores its episodes."""
    chosen = full_settings(algorithm, settings, ["native"])
    with closing(make_vec_env(env, chosen["envs"])) as venv:
        learner = build_algorithm(algorithm, chosen, venv, seed)
        learn(learner, steps, "Training on the native reward")
    return Agent(learner, model, env, algorithm, chosen, {model.attributes[0]: 0.5}, False)
