"""The baselines PbRL (Christiano et al. 2017) and PEBBLE (Lee et al. 2021).

Both ask which of two clips is better while an SB3 agent trains on the `preference` reward.
"""

import warnings
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree
from stable_baselines3.common.base_class import BaseAlgorithm

from rba_gym.agents.acting import Actor
from rba_gym.agents.agent import Agent
from rba_gym.agents.algorithms import build_algorithm, full_settings
from rba_gym.agents.replay import relabel_replay_buffer
from rba_gym.agents.stepping import learn, make_vec_env
from rba_gym.arrays import Array
from rba_gym.attributes.fitting import fit
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.networks import Layers
from rba_gym.attributes.targets import Targets
from rba_gym.data.clips import Clips
from rba_gym.data.collection import collect
from rba_gym.data.environments import EnvSource, check_repeatable
from rba_gym.data.labellers import Labeller, ask, random_questions, salvaging
from rba_gym.data.labels import Labels
from rba_gym.rewards.preference import LONGEST, PreferenceReward, RewardEnsemble
from rba_gym.rewards.protocol import Transitions
from rba_gym.rewards.steps import SampledSteps, labelled_pairs
from rba_gym.storage import with_prefix
from rba_gym.wrappers.vec_env import RBAVecEnvWrapper

QUESTION = "better"
_ALGORITHMS = {"pbrl": "ppo", "pebble": "sac"}
_EPISODES, _UPDATES = 10, 200
_PRE_TRAINING, _NEIGHBOUR, _REMEMBERED = 0.1, 5, 5_000


def train_on_preferences(
    env: EnvSource,
    labeller: Labeller,
    *,
    method: str = "pbrl",
    budget: int = 400,
    rounds: int = 20,
    window: int | None = 50,
    steps: int = 300_000,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> tuple[Agent, Labels]:
    """Train an agent from `budget` answers to `labeller("better", a, b)`.

    Args:
        method: "pbrl" trains PPO. "pebble" trains SAC, first on the entropy of its states, and
            rescores its replay buffer after every update of the reward.
        window: the steps in a clip, or None for whole episodes.

    Returns:
        The agent and the labels. Its model holds the last `preference` reward. The model's
        strengths come from the first round alone, and mean little.
    """
    if method not in _ALGORITHMS:
        raise ValueError(f"Unknown method {method!r}. Use one of {', '.join(_ALGORITHMS)}.")
    if not 1 <= rounds <= budget // 2:
        raise ValueError(f"rounds={rounds} must be from 1 to half the budget of {budget}.")
    check_repeatable(env)
    rng, algorithm = np.random.default_rng(seed), _ALGORITHMS[method]
    chosen = full_settings(algorithm, settings, ["native"])
    shares = [len(part) for part in np.array_split(range(budget), rounds)]
    clips = collect(env, episodes=_EPISODES, window=window, seed=seed)
    labels = ask(labeller, clips, random_questions(clips, [QUESTION], shares.pop(0), rng))
    salvaged = partial(salvaging, lambda: (clips, labels))
    with salvaged(), warnings.catch_warnings(action="ignore"):  # It only describes a step.
        model, target = fit(clips, labels, seed, guide=False), {QUESTION: 1.0}
    first = SampledSteps.of(model, clips, LONGEST, rng)
    ensemble, known = RewardEnsemble(first.width, rng), first
    with salvaged(), closing(make_vec_env(env, chosen["envs"])) as base:
        venv = RBAVecEnvWrapper(base, model, target, _Novelty(first, rng))
        learner = build_algorithm(algorithm, chosen, venv, seed)
        explored = round(_PRE_TRAINING * steps) if method == "pebble" else 0
        if explored:
            learn(learner, explored, "Exploring")
            _reset_critic(learner)

        def update_reward() -> None:
            ensemble.learn(known, *labelled_pairs(clips, labels), _UPDATES)
            _use_reward(venv, ensemble.merged(model, known))
            if method == "pebble":
                relabel_replay_buffer(learner)  # type: ignore[arg-type]

        def each_step() -> None:
            nonlocal clips, labels, known
            done = (learner.num_timesteps - explored) / (steps - explored)
            if not shares or done < 1 - (len(shares) + 1) / rounds:
                return
            new = _own_clips(env, learner, window, rng)
            clips += new
            known = _standardised_like(first, SampledSteps.of(model, clips, LONGEST, rng))
            recent = np.arange(max(0, len(clips) - 3 * len(new)), len(clips))
            pairs = ensemble.most_disputed(known, recent, shares.pop(0))
            questions = [(QUESTION, clips.ids[a], clips.ids[b]) for a, b in pairs if a != b]
            labels = ask(labeller, clips, questions, labels)
            update_reward()

        update_reward()
        learn(learner, steps, f"Training {method}", each_step)
    learned = with_prefix("preference", ensemble.merged(model, known))
    return Agent(
        learner, replace(model, extras=learned), env, algorithm, chosen, target, False
    ), labels


class _Novelty:
    """The distance to the fifth-nearest earlier state, whose mean estimates the states' entropy."""

    def __init__(self, steps: SampledSteps, rng: np.random.Generator) -> None:
        self._spread, self._rng, self._calls = steps.spread, rng, 0
        self._seen: list[Array] = []

    def rewards(self, model: AttributeModel, batch: Transitions, targets: Targets) -> Array:
        states = batch.next_observations / self._spread[: batch.next_observations.shape[1]]
        self._calls += 1
        if len(self._seen) * len(states) < 4 * _REMEMBERED:
            self._seen.append(states)
        elif (slot := self._rng.integers(self._calls)) < len(self._seen):
            self._seen[slot] = states  # A reservoir: every step so far is equally likely in it.
        if self._calls < 20 or self._calls % 20 == 0:
            seen = np.vstack(self._seen)
            self._tree = KDTree(self._rng.choice(seen, min(len(seen) + _NEIGHBOUR, _REMEMBERED)))
        return np.asarray(self._tree.query(states, [_NEIGHBOUR])[0])[:, 0]

    def clear(self, rows: Array) -> None:
        """States stay seen across episodes."""


def _use_reward(venv: RBAVecEnvWrapper, layers: Layers) -> None:
    reward = PreferenceReward()
    reward.trained = layers
    venv.scorer.use(reward)


def _reset_critic(learner: Any) -> None:
    """Its values are of the exploration reward, and would mislead the actor."""
    for layer in learner.critic.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.reset_parameters()
    learner.critic_target.load_state_dict(learner.critic.state_dict())


def _own_clips(
    env: EnvSource, learner: BaseAlgorithm, window: int | None, rng: np.random.Generator
) -> Clips:
    def act(observation: Any) -> Any:
        return Actor.of(learner).predict(observation, deterministic=False)[0][()]

    return collect(env, act, episodes=_EPISODES, window=window, seed=int(rng.integers(2**31)))


def _standardised_like(first: SampledSteps, steps: SampledSteps) -> SampledSteps:
    """The networks go on learning, so their inputs must keep the scale that they began with."""
    scale = np.where(np.isfinite(steps.spread), steps.spread, 0.0) / first.spread
    shift = (steps.mean - first.mean) / first.spread
    inputs = (steps.inputs * torch.from_numpy(scale) + torch.from_numpy(shift)).float()
    return replace(steps, inputs=inputs, mean=first.mean, spread=first.spread)
