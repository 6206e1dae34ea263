"""Playing many episodes side by side, each with its own target."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from rba_gym.arrays import Array
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.targets import Target, Targets
from rba_gym.data.clips import Clips
from rba_gym.data.collection import Recording, recorded_clips
from rba_gym.data.environments import EnvSource, opened_env
from rba_gym.rewards.protocol import Transitions
from rba_gym.wrappers.core import Scorer

_SIDE_BY_SIDE = 32


def roll_out(
    predict: Callable[[Any], Any],
    env: EnvSource,
    observed: AttributeModel | None,
    targets: Sequence[Target],
    seed: int,
    limit: int | None,
) -> Clips:
    """One episode for each target.

    Args:
        predict: from a batch of observations to a batch of actions.
        observed: the model, if the policy observes its target and running strengths.
    """
    if not targets:
        raise ValueError("There must be at least 1 episode.")
    seeds = np.random.default_rng(seed).integers(2**31, size=len(targets)).tolist()
    recordings: list[Recording] = []
    with ExitStack() as stack:
        count = 1 if isinstance(env, gym.Env) else min(len(targets), _SIDE_BY_SIDE)
        worlds = [stack.enter_context(opened_env(env)) for _ in range(count)]
        for first in range(0, len(targets), count):
            group = [Recording(*pair, limit) for pair in zip(worlds, seeds[first:], strict=False)]
            _play_together(predict, group, observed, targets[first : first + count])
            recordings += group
        return recorded_clips(recordings)


class _Unpaid:
    """Only the running strengths are needed here."""

    def rewards(self, model: AttributeModel, batch: Transitions, targets: Targets) -> Array:
        return np.zeros(len(batch.rows))

    def clear(self, rows: Array) -> None:
        """It keeps no history."""


def _play_together(
    predict: Callable[[Any], Any],
    group: list[Recording],
    observed: AttributeModel | None,
    targets: Sequence[Target],
) -> None:
    space, action_space = group[0].env.observation_space, group[0].env.action_space

    def latest() -> Any:
        last = [recording.latest for recording in group]
        batch: Any = create_empty_array(space, len(group))
        return concatenate(space, last, batch)

    observations, scorer = latest(), None
    if observed:
        scorer = Scorer(
            observed, targets, len(group), space, action_space, _Unpaid(), 0, True, False
        )
        scorer.begin(observations)
    while not all(recording.ending for recording in group):
        actions = predict(scorer.observe(observations) if scorer else observations)
        for recording, action in zip(group, actions, strict=True):
            if not recording.ending:
                recording.step(action)
        observations = latest()
        if scorer:
            scorer.step(actions, observations, 0.0, {})
