"""Training an SB3 agent on the wrapper."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecMonitor
from threadpoolctl import threadpool_limits

from rba_gym.agents.agent import Agent
from rba_gym.agents.aiming import Aim
from rba_gym.agents.algorithms import build_algorithm, full_settings
from rba_gym.agents.cloning import clone
from rba_gym.agents.keeping import Keeper
from rba_gym.agents.stepping import WithoutFuture, learn, make_vec_env
from rba_gym.agents.tuning import FineTuning
from rba_gym.arrays import Array, FilePath
from rba_gym.attributes.hindsight import hindsight_goals
from rba_gym.attributes.model import AttributeModel, ModelSource, Timing, load
from rba_gym.attributes.targets import Target, checked_target
from rba_gym.data.clips import Clips
from rba_gym.data.environments import EnvSource, opened_env
from rba_gym.data.policies import is_continuous
from rba_gym.extras import require
from rba_gym.fingerprints import digest, fingerprint
from rba_gym.rewards.protocol import RewardPlugin
from rba_gym.rewards.tracking import TrackingReward
from rba_gym.wrappers.observing import sb3_reads
from rba_gym.wrappers.vec_env import RBAVecEnvWrapper

DEFAULT_STEPS = 500_000
_CHECKS = 4
_REFERENCE_SHARE = 0.15
_CLONE_WIDTH, _CLONE_TOLERANCE = 0.15, 20.0


def train(
    env: EnvSource,
    model: ModelSource,
    target: Target | None = None,
    *,
    clips: Clips | FilePath | None = None,
    steps: int = DEFAULT_STEPS,
    seed: int = 0,
    algorithm: str = "ppo",
    reward: str | RewardPlugin = "tracking",
    native_weight: float = 0.0,
    observe_target: bool = False,
    settings: Mapping[str, Any] | None = None,
    spread: float = 0.04,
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
            except DQN's. Without them it starts from scratch, and is far less exact.
        algorithm: "ppo", "sac", "td3" or "dqn".
        settings: changes to the algorithm's defaults, which are in `agents/defaults.toml`.
        spread: how far the drawn targets stray from what the corpus shows, in score ranges.
        keep_best: return the policy, the starting one included, that came closest to its
            targets in periodic trials, as the model judges. Otherwise return the last.
        checkpoint: a file that is kept up to date, from which the same call resumes.
        tensorboard: a folder for logs.
    """
    model, algorithm = load(model), algorithm.lower()
    if steps < 0 or seed is None or seed < 0:
        raise ValueError(f"steps={steps} and seed={seed} must be numbers from 0 up.")
    if clips is not None:
        if not (clips := Clips.load(clips).without_failures()):
            raise ValueError("No clip is from an episode that did its task. Leave out `clips`.")
        model.check_layouts("the clips", clips.observation_layout, clips.action_layout)
    cloned = clips if clips and clips.action_layout and algorithm != "dqn" else None
    fixed = None if target is None else checked_target(model, target)
    with opened_env(env) as world:
        cases = _cases(model.timing, world.action_space, cloned is not None)
    chosen = full_settings(algorithm, settings, cases)
    name = ""
    if checkpoint:
        run = [model.uri, env, fixed, clips and clips.ids, steps, seed, algorithm, chosen, reward]
        name = digest(repr(fingerprint([*run, native_weight, observe_target, spread])).encode())
    if tensorboard is not None:
        require("tensorboard", "tensorboard")
        chosen["tensorboard_log"] = str(tensorboard)
    rng = np.random.default_rng(seed)
    if reward == "tracking" and cloned:
        # A clone already does the task near the corpus, so the reward can press for precision.
        reward = TrackingReward(
            _CLONE_WIDTH, _CLONE_TOLERANCE, discount=chosen["gamma"], from_scratch=False
        )
    elif reward == "tracking" and not model.timing.episodic:
        reward = TrackingReward(discount=chosen["gamma"])
    goals = hindsight_goals(clips, model.scores(clips)) if clips else model.reference_scores
    aim = Aim.straight(model, goals, rng) if fixed is None or cloned else None
    sampler = partial(_any_target, model, goals, spread)
    trained_for = aim.completed(fixed) if aim and fixed else fixed or sampler
    with closing(make_vec_env(env, chosen["envs"])) as base, threadpool_limits(1):
        observes = observe_target or aim is not None or not sb3_reads(base.observation_space)
        rewarded = RBAVecEnvWrapper(base, model, trained_for, reward, native_weight, observes)
        venv = WithoutFuture(rewarded) if cloned and model.timing.episodic else rewarded
        learner = build_algorithm(
            algorithm, chosen, VecMonitor(venv) if tensorboard else venv, seed
        )
        agent = Agent(learner, model, env, algorithm, chosen, fixed, observes, aim=aim)
        # All trials together take about a third as many steps as the training does.
        trials = int(np.clip(steps / (30 * model.timing.episode_steps[1]), 48, 256))
        targets = [fixed] * trials if fixed else model.targets_at(rng.choice(goals, trials))
        keeper = Keeper(agent, list[Target](targets), seed, name, checkpoint)
        checking = keep_best or checkpoint is not None
        if not keeper.resume():
            if cloned:
                clone(learner, rewarded.scorer, cloned, goals, rng)
                keeper.choose_sampling()
            if checking:
                keeper.check()
        if learner.num_timesteps < steps:
            tuning = FineTuning(chosen, steps, cloned is not None, agent.samples)
            _improve(learner, steps, tuning, keeper if checking else None)
        if not cloned:
            keeper.choose_sampling()
        if checking:
            keeper.check()
        if keep_best:
            keeper.finish()
    return agent


def _cases(timing: Timing, actions: Space[Any], cloned: bool) -> list[str]:
    """The sections of `defaults.toml` that apply."""
    cases = {
        "whole_episodes": timing.episodic,
        "falls": timing.falls and not timing.episodic and is_continuous(actions),
        "cloned": cloned,
        "cloned_ongoing": cloned and not timing.episodic,
    }
    return [case for case, holds in cases.items() if holds]


def _any_target(
    model: AttributeModel, goals: Array, spread: float, rng: np.random.Generator
) -> Target:
    """Mostly near one of the [N, A] goals, and sometimes near any reference clip."""
    centres = goals if rng.random() > _REFERENCE_SHARE else model.reference_scores
    return model.targets_at(rng.normal(centres[rng.integers(len(centres))], spread)[None])[0]


def _improve(learner: BaseAlgorithm, steps: int, tuning: FineTuning, keeper: Keeper | None) -> None:
    checks = learner.num_timesteps * _CHECKS // steps

    def each_step() -> None:
        nonlocal checks
        if keeper and checks < learner.num_timesteps * _CHECKS // steps < _CHECKS:
            checks = learner.num_timesteps * _CHECKS // steps
            learner.logger.record("rba/estimated_quality", keeper.check())

    learn(learner, steps, f"Training {type(learner).__name__}", each_step, [tuning])
