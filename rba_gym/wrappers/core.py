"""The scoring core: everything that the three wrappers have in common."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from rba_gym.arrays import Array
from rba_gym.attributes.model import ModelSource, load
from rba_gym.attributes.targets import (
    Target,
    Targets,
    TargetSampler,
    checked_target,
    warn_if_unseen,
)
from rba_gym.data.clips import Ending
from rba_gym.data.environments import SUCCESS_KEY
from rba_gym.data.layout import Layout
from rba_gym.rewards.protocol import RewardPlugin, Transitions
from rba_gym.rewards.registry import make_reward
from rba_gym.wrappers.observing import TargetObserver
from rba_gym.wrappers.outcomes import Outcomes

TargetSource = Target | TargetSampler | None
"""A target, a function that draws one for each episode, or None to draw from the reference."""
BatchTargets = TargetSource | Sequence[TargetSource]


class Scorer:
    """Turns the steps of B environments into rewards, and keeps their running state.

    Attributes:
        info_keys: the names of the numbers that `step` returns for each row.
    """

    def __init__(
        self,
        model: ModelSource,
        target: BatchTargets,
        rows: int,
        observation_space: Space[Any],
        action_space: Space[Any],
        reward: str | RewardPlugin = "tracking",
        native_weight: float = 0.0,
        observe_target: bool = False,
        warn: bool = True,
    ) -> None:
        self._warn = warn
        self.model = load(model)
        self.rows, self.native_weight = rows, float(native_weight)
        self.spaces = observation_space, action_space
        if not math.isfinite(self.native_weight):
            raise ValueError(f"native_weight={native_weight} must be a finite number.")
        self._inputs = inputs = self.model.inputs
        self.model.check_layouts(
            "the environment",
            Layout.of_space(observation_space),
            Layout.of_space(action_space) if inputs.actions else None,
        )
        names = self.model.attributes
        self.observer = TargetObserver(observation_space, len(names)) if observe_target else None
        self.info_keys = (
            "native_reward",
            "learned_return",
            "native_return",
            *(f"strength/{name}" for name in names),
        )
        self.outcomes = Outcomes()
        self.strengths = np.full((rows, len(names)), 0.5)
        self._rng = np.random.default_rng()
        self._samplers: list[TargetSampler | None] = [None] * rows
        self.targets: list[dict[str, float]] = [{}] * rows
        self.set_target(target)
        self.use(reward)
        self._running = self.model.running_scores(rows)
        self._observations = np.zeros((rows, inputs.observations.width))
        self._actions = np.zeros((rows, inputs.actions.width if inputs.actions else 0))
        self._ones = np.ones((rows, 1))
        self._table = np.zeros((1 + len(self.info_keys), rows))  # The learned reward comes first.
        self._clock = 0
        self._began: list[int] = []
        self._fresh: list[int] = []

    def use(self, reward: str | RewardPlugin) -> None:
        """Pay this reward from now on."""
        self.reward, self.plugin = reward, make_reward(reward)
        if hasattr(self.plugin, "prepare"):
            self.plugin.prepare(self.model)

    def set_target(self, target: BatchTargets, rows: Iterable[int] | None = None) -> None:
        """Give the chosen rows one target, or one each. Nothing changes if any is invalid."""
        chosen = list(range(self.rows) if rows is None else rows)
        sources = list(target) if isinstance(target, list | tuple) else [target] * len(chosen)
        if len(sources) != len(chosen):
            raise ValueError(
                f"There are {len(sources)} targets for {len(chosen)} environment(s). Give one "
                "dict for all, or a list with one dict for each."
            )
        checked = [self.check_target(source) for source in sources]
        for distinct in {tuple(fixed.items()) for fixed, sampler in checked if not sampler}:
            if self._warn:
                warn_if_unseen(self.model, dict(distinct))
        for row, (fixed, sampler) in zip(chosen, checked, strict=True):
            self.targets[row], self._samplers[row] = fixed, sampler
        self._targets = Targets.of(self.model, self.targets)

    def check_target(self, source: Any) -> tuple[dict[str, float], TargetSampler | None]:
        """A first valid target from `source`, and the sampler if it is one."""
        sampler = self.model.sample_target if source is None else source
        if not callable(sampler):
            return checked_target(self.model, source), None
        if not self.observer:
            raise ValueError(
                "A sampled target needs observe_target=True, or the agent cannot know what is "
                "asked. Pass that, or a fixed target such as "
                f"{{{self.model.attributes[0]!r}: 0.8}}."
            )
        return checked_target(self.model, sampler(self._rng)), sampler

    def seed(self, seed: int | Sequence[int | None] | None) -> None:
        """Restart the sampling of targets, on another stream than the environment's own."""
        seeds = [each for each in np.ravel(np.array(seed, object)) if each is not None]
        if seeds:
            self._rng = np.random.default_rng([*seeds, 1])

    def flatten(self, observations: Any, rows: int) -> Array:
        """[rows, D] a copy of the observations as the model reads them."""
        return self._inputs.observations.flatten(observations, rows).astype(float)

    def begin(self, observations: Any, rows: Sequence[int] | None = None) -> None:
        """Start new episodes in the chosen rows, given a batch of observations for all rows."""
        chosen = list(range(self.rows) if rows is None or not self._began else rows)
        index = np.array(chosen, int)
        # Copied first, since a plugin may still hold the last step's arrays.
        self._observations, self.strengths = self._observations.copy(), self.strengths.copy()
        self._observations[index] = self.flatten(observations, self.rows)[index]
        self.strengths[index] = 0.5
        self._table[:, index] = 0.0
        self._running.clear(index)
        self.plugin.clear(index)
        self._began = self._began or [0] * self.rows
        self._fresh += chosen
        drawn = False
        for row in chosen:
            self._began[row] = self._clock
            if sampler := self._samplers[row]:
                self.targets[row], drawn = checked_target(self.model, sampler(self._rng)), True
        if drawn:
            self._targets = Targets.of(self.model, self.targets)

    def ending(self, row: int, terminated: bool, info: Mapping[str, Any]) -> Ending:
        """Describe an episode that ends with the step about to be scored."""
        steps = self._clock + 1 - (self._began[row] if self._began else 0)
        return Ending.of(steps, terminated, info.get(SUCCESS_KEY))

    def step(
        self,
        actions: Any,
        observations: Any,
        native_rewards: Array | float,
        endings: dict[int, Ending],
        final_observations: Mapping[int, Any] | None = None,
    ) -> tuple[Array, Array]:
        """Score one step of every row.

        Args:
            final_observations: for rows that were reset within the step, the real last one.

        Returns:
            [B] fresh rewards, and the [len(info_keys), B] numbers for the infos, in an array that
            the next step overwrites.
        """
        if not self._began:
            raise RuntimeError("The environment was stepped before any reset. Call reset() first.")
        inputs = self._inputs
        new = inputs.observations.flatten(observations, self.rows)
        if final_observations:
            new = new.astype(float)
            for row, observation in final_observations.items():
                new[row] = self.flatten(observation, 1)
        moves = inputs.actions.flatten(actions, self.rows) if inputs.actions else self._actions
        previous = self._actions
        if self._fresh:
            previous = previous.copy()
            previous[self._fresh] = moves[self._fresh]
            self._fresh = []
        rows = np.concatenate((new, self._observations, moves, previous, self._ones), axis=1)
        self._observations, self._actions = (
            rows[:, inputs.blocks.new],
            rows[:, inputs.blocks.action],
        )
        self._clock += 1
        scores = self._running.update(rows)
        self.strengths = strengths = self.model.scale.strengths(scores)
        batch = Transitions(inputs, rows, scores, strengths, endings)
        rewards = self.plugin.rewards(self.model, batch, self._targets).astype(float)
        if self.native_weight:
            rewards += self.native_weight * native_rewards
        for row, ending in endings.items():
            if ending.success is not None and not self.observer:
                self.outcomes.add(batch.observations[row], self._observations[row], ending.success)
        if math.isnan(sum(rewards.tolist())):
            raise ValueError("The reward is NaN. Check the observation, the action and the plugin.")
        table = self._table
        table[0], table[1], table[4:] = rewards, native_rewards, strengths.T
        returns = table[2:4]
        returns += table[:2]
        return rewards, table[1:]

    def observe(self, observations: Any, row: int | None = None) -> Any:
        """What the agent sees of a batch of observations, or of the single one of `row`."""
        if not self.observer:
            return observations
        index = slice(None) if row is None else row
        return self.observer.extend(observations, self._targets, self.strengths, index)


def report_learned_return(info: dict[str, Any]) -> None:
    """Make a Monitor beneath the wrapper report the return that the agent is trained on."""
    if isinstance(episode := info.get("episode"), dict) and "r" in episode:
        info["episode"] = {**episode, "r": info["learned_return"]}
