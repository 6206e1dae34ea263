"""Ordinary training on an environment's own reward, as a baseline and as a source of clips."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from rba_gym.agents.acting import Actor
from rba_gym.agents.agent import Agent
from rba_gym.agents.algorithms import build_algorithm, full_settings
from rba_gym.agents.stepping import learn, make_vec_env
from rba_gym.agents.training import DEFAULT_STEPS
from rba_gym.attributes.model import AttributeModel
from rba_gym.data.environments import EnvSource


def native_snapshots(env: EnvSource, steps: int, count: int, seed: int) -> list[Actor]:
    """Train PPO on the environment's own reward, and keep `count` evenly spaced policies."""
    chosen = full_settings("ppo", cases=["native"])
    snapshots: list[Actor] = []

    def keep() -> None:
        if len(snapshots) < count and learner.num_timesteps * count >= steps * (len(snapshots) + 1):
            snapshots.append(Actor.of(learner, frozen=True))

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
