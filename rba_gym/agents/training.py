"""Training an SB3 agent on the wrapper."""

from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from typing import Any

import gymnasium as gym
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from threadpoolctl import threadpool_limits

from rba_gym.agents.agent import Agent
from rba_gym.agents.algorithms import build_algorithm, full_settings
from rba_gym.attributes.model import ModelSource, load
from rba_gym.attributes.targets import Target, checked_target
from rba_gym.data.collection import EnvSource, make_env
from rba_gym.progress import progress_bar
from rba_gym.rewards.protocol import RewardPlugin
from rba_gym.wrappers.vec_env import RBAVecEnvWrapper


def train(
    env: EnvSource,
    model: ModelSource,
    target: Target | None = None,
    *,
    steps: int = 500_000,
    seed: int = 0,
    algorithm: str = "ppo",
    reward: str | RewardPlugin = "tracking",
    native_weight: float = 0.0,
    observe_target: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> Agent:
    """Train a plain SB3 agent from scratch on the learned reward.

    Args:
        env: an id, or a function that makes an environment.
        target: the one target to train for. Without it, the agent observes a target drawn for
            each episode, and learns to follow any.
        algorithm: "ppo", "sac", "td3" or "dqn".
        settings: changes to the algorithm's defaults, which are in `agents/defaults.toml`.
    """
    model, algorithm = load(model), algorithm.lower()
    chosen = full_settings(algorithm, settings)
    fixed = None if target is None else checked_target(model, target)
    observes = observe_target or fixed is None
    with closing(make_vec_env(env, chosen["envs"])) as base:
        venv = RBAVecEnvWrapper(base, model, fixed, reward, native_weight, observes)
        learner = build_algorithm(algorithm, chosen, venv, seed)
        learn(learner, steps, f"Training {algorithm.upper()}")
    return Agent(learner, model, env, algorithm, chosen, fixed, observes)


def make_vec_env(env: EnvSource, count: int) -> VecEnv:
    if isinstance(env, gym.Env):
        raise TypeError("Training runs several environments. Give an id or a function that makes one.")
    return DummyVecEnv([partial(make_env, env)] * count)


def learn(
    learner: BaseAlgorithm, steps: int, description: str, each_step: Callable[[], None] | None = None
) -> None:
    if steps < 1:
        raise ValueError(f"steps={steps} must be at least 1.")

    def on_step(*_: Any) -> bool:
        advance(learner.n_envs)
        if each_step:
            each_step()
        return True

    # Networks this small run no faster on more threads, and far slower on a busy machine.
    with threadpool_limits(1), progress_bar(description, steps) as advance:
        learner.learn(steps, callback=on_step)
