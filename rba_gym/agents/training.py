"""Training an SB3 agent on the wrapper."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor
from threadpoolctl import threadpool_limits

from rba_gym.agents.agent import Agent
from rba_gym.agents.algorithms import build_algorithm, full_settings
from rba_gym.agents.cloning import actor_parameters, clone
from rba_gym.agents.keeping import Keeper
from rba_gym.arrays import FilePath
from rba_gym.attributes.model import AttributeModel, ModelSource, load
from rba_gym.attributes.networks import random_free
from rba_gym.attributes.targets import Target, checked_target
from rba_gym.data.clips import Clips
from rba_gym.data.collection import EnvSource, make_env
from rba_gym.progress import progress_bar
from rba_gym.rewards.protocol import RewardPlugin
from rba_gym.wrappers.vec_env import RBAVecEnvWrapper

_CHECKS = 8
_CRITIC_WARM_UP = 0.1


def train(
    env: EnvSource,
    model: ModelSource,
    target: Target | None = None,
    *,
    clips: Clips | FilePath | None = None,
    steps: int = 500_000,
    seed: int = 0,
    algorithm: str = "ppo",
    reward: str | RewardPlugin = "tracking",
    native_weight: float = 0.0,
    observe_target: bool = False,
    settings: Mapping[str, Any] | None = None,
    keep_best: bool = True,
    checkpoint: FilePath | None = None,
    tensorboard: FilePath | None = None,
) -> Agent:
    """Train an SB3 agent on the learned reward.

    Args:
        env: an id, or a function that makes an environment.
        target: the one target to train for. Without it, the agent observes a target drawn for
            each episode, and learns to follow any.
        clips: the corpus or its path. If it has actions, the policy starts as a clone of it,
            except DQN's.
        algorithm: "ppo", "sac", "td3" or "dqn".
        settings: changes to the algorithm's defaults, which are in `agents/defaults.toml`.
        keep_best: return the policy, the starting one included, that came closest to its
            targets in periodic trials, as the model judges. Otherwise return the last.
        checkpoint: a file that is kept up to date, from which the same call resumes.
        tensorboard: a folder for logs.
    """
    model, algorithm = load(model), algorithm.lower()
    if steps < 0:
        raise ValueError(f"steps={steps} must not be negative.")
    if clips is not None:
        clips = clips if isinstance(clips, Clips) else Clips.load(clips)
        model.check_layouts("the clips", clips.observation_layout, clips.action_layout)
        clips = clips.without_failures()
    cloned = clips if clips and clips.action_layout and algorithm != "dqn" else None
    fixed = None if target is None else checked_target(model, target)
    observes = observe_target or fixed is None or cloned is not None or _needs_flattening(model)
    cases = {"whole_episodes": model.timing.episodic, "cloned": cloned is not None}
    chosen = full_settings(algorithm, settings, [case for case, holds in cases.items() if holds])
    run = repr((model.uri, fixed, cloned and cloned.ids, steps, seed, algorithm, chosen))
    run += repr((reward if isinstance(reward, str) else type(reward), native_weight, observes))
    if tensorboard is not None:
        if not find_spec("tensorboard"):
            raise ModuleNotFoundError("Logging needs TensorBoard: pip install tensorboard")
        chosen["tensorboard_log"] = str(tensorboard)
    rng = np.random.default_rng(seed)
    sampler = partial(_any_target, model)
    with closing(make_vec_env(env, chosen["envs"])) as base, threadpool_limits(1):
        venv = RBAVecEnvWrapper(base, model, fixed or sampler, reward, native_weight, observes)
        learner = build_algorithm(
            algorithm, chosen, VecMonitor(venv) if tensorboard else venv, seed
        )
        agent = Agent(learner, model, env, algorithm, chosen, fixed, observes)
        # Trials take about a fifth as many steps as the training does.
        trials = int(np.clip(steps / (5 * _CHECKS * model.timing.episode_steps[1]), 16, 128))
        targets: list[Target] = [fixed or sampler(rng) for _ in range(trials)]
        keeper = Keeper(agent, targets, seed, hashlib.sha256(run.encode()).hexdigest(), checkpoint)
        checking = keep_best or checkpoint is not None
        if not keeper.resume():
            if cloned:
                clone(learner, venv.scorer, cloned, rng)
            if checking:
                keeper.check()
        _improve(learner, steps, cloned is not None, keeper if checking else None)
        if keep_best:
            keeper.restore_best()
    return agent


def _needs_flattening(model: AttributeModel) -> bool:
    """SB3 cannot read Tuples, or categories that do not start at 0. The observer flattens them."""
    return any(
        isinstance(field.key[0], int) if field.key else any(start for start, _ in field.categories)
        for field in model.inputs.observations.fields
    )


def _any_target(model: AttributeModel, rng: np.random.Generator) -> Target:
    free = random_free(rng, 1, len(model.attributes))[0]
    asked = zip(model.sample_target(rng).items(), free, strict=True)
    return dict(item for item, left_out in asked if not left_out)


def _improve(learner: BaseAlgorithm, steps: int, cloned: bool, keeper: Keeper | None) -> None:
    if learner.num_timesteps >= steps:
        return
    # A new critic's advice is noise, so a cloned actor waits until the critic has learned.
    waiting = actor_parameters(learner) if cloned else []
    for parameter in waiting:
        parameter.requires_grad_(False)
    checks = learner.num_timesteps * _CHECKS // steps

    def each_step() -> None:
        nonlocal checks
        while waiting and learner.num_timesteps >= _CRITIC_WARM_UP * steps:
            waiting.pop().requires_grad_(True)
        if keeper and checks < learner.num_timesteps * _CHECKS // steps < _CHECKS:
            checks = learner.num_timesteps * _CHECKS // steps
            learner.logger.record("rba/estimated_quality", keeper.check())

    learn(learner, steps, f"Training {type(learner).__name__}", each_step)
    if keeper:
        keeper.check()


def make_vec_env(env: EnvSource, count: int) -> VecEnv:
    if isinstance(env, gym.Env):
        raise TypeError(
            "Training runs several environments. Give an id or a function that makes one."
        )
    return DummyVecEnv([partial(make_env, env)] * count)


def learn(
    learner: BaseAlgorithm, steps: int, description: str, each_step: Callable[[], None]
) -> None:
    """Train until the learner has taken `steps` steps in all."""

    def on_step(*_: Any) -> bool:
        advance(learner.n_envs)
        each_step()
        return True

    left = steps - learner.num_timesteps
    # Networks this small run no faster on more threads, and far slower on a busy machine.
    with threadpool_limits(1), progress_bar(description, left) as advance:
        learner.learn(left, callback=on_step, reset_num_timesteps=False)
