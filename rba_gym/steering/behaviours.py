"""Where the behaviour shown for a target comes from: a stored library, or a live agent."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from rba_gym.arrays import Array, FilePath
from rba_gym.attributes import networks
from rba_gym.attributes.model import AttributeModel, ModelSource, load
from rba_gym.attributes.targets import Target, Targets
from rba_gym.data.clips import Clip, Clips
from rba_gym.rewards.distilled import distil_global
from rba_gym.rewards.local import LocalReward, fit_local
from rba_gym.rewards.network import NetworkReward
from rba_gym.rewards.registry import make_reward
from rba_gym.storage import under_prefix

if TYPE_CHECKING:
    from rba_gym.agents.agent import Agent

Costs = Callable[[Array], Array]
"""From [N, A] scores to [N] costs: how badly each would answer the remarks so far."""
_TRAINERS: dict[str, Callable[..., AttributeModel]] = {"global": distil_global, "local": fit_local}
_STEPS_A_BATCH = 600
_SCATTER, _CLOSE = 0.025, 0.012
_BATCHES, _REMEMBERED = 3, 300


class Library:
    """Stored behaviours to steer among, with no agent. Clips that failed are left out.

    Args:
        reward: show the clip with the highest sum of this reward, "global" or "local", as the
            paper does. By default, show the one that the model rates nearest.
    """

    def __init__(
        self, model: ModelSource, clips: Clips | FilePath, reward: str | None = None
    ) -> None:
        self.model, self.reward = load(model), reward
        self.clips = Clips.load(clips).reference()
        self._scores = self.model.scores(self.clips)
        if reward is not None:
            if reward not in _TRAINERS:
                raise ValueError(f"A library ranks by 'global', 'local' or None, not {reward!r}.")
            if not under_prefix(reward, self.model.extras):
                self.model = _TRAINERS[reward](self.model, self.clips)
            rows = [self.model.inputs.rows(clip).astype(np.float32) for clip in self.clips]
            self._rows, self._starts = np.vstack(rows), np.cumsum([0, *map(len, rows[:-1])])
            self._best: dict[bytes, Clip] = {}

    def show(self, target: Target, cost_of: Costs) -> Clip:
        if self.reward is not None:
            return self._best_paid(make_reward(self.reward), target)
        nearest: Clip = self.clips[int(cost_of(self._scores).argmin())]
        return nearest

    def step_from(self, anchor: Clip, remarks: Mapping[str, str], chosen: Target) -> Clip:
        """RBA-Local: one small change for each remark, each from the result of the last."""
        target = {**self.model.strengths(anchor), **chosen}
        if chosen:
            return self._best_paid(LocalReward(), target)
        for name, remark in remarks.items():
            if remark != "ok":
                anchor = self._best_paid(LocalReward(anchor, {name: remark.split()[-1]}), target)
        return anchor

    def _best_paid(self, reward: object, target: Target) -> Clip:
        assert isinstance(reward, NetworkReward)
        reward.prepare(self.model)
        condition = reward.conditions(self.model, Targets.of(self.model, [target]))
        if (key := condition.tobytes()) not in self._best:
            layers = {k: v.astype(np.float32) for k, v in reward.network.items()}
            paid = networks.forward(layers, self._rows, condition.astype(np.float32))[:, 0]
            self._best[key] = self.clips[int(np.add.reduceat(paid, self._starts).argmax())]
        return self._best[key]


class Live:
    """A conditioned agent, which makes a few attempts at each target. The nearest is shown."""

    def __init__(self, agent: "Agent", seed: int) -> None:
        if agent.target is not None:
            raise ValueError(
                f"This agent was trained for {agent.target} alone. To steer, train with no target."
            )
        self.agent, self.model, self._rng = agent, agent.model, np.random.default_rng(seed)
        self._played: list[tuple[Clip, Array]] = []
        self._attempts = int(np.clip(_STEPS_A_BATCH / self.model.timing.episode_steps[1], 2, 16))

    def show(self, target: Target, cost_of: Costs) -> Clip:
        goal = wanted = Targets.of(self.model, [target]).scores
        for _ in range(_BATCHES):
            played, scores = self._attempt(goal)
            self._played = [*self._played, *zip(played, scores, strict=True)][-_REMEMBERED:]
            unfinished = [not self.model.timing.finished(clip.ending) for clip, _ in self._played]
            costs = cost_of(np.array([x for _, x in self._played])) + 1e6 * np.array(unfinished)
            if costs.min() < _CLOSE:
                break
            # The next batch makes up for what this one missed by.
            goal = goal - np.median(scores - wanted, axis=0).clip(-0.1, 0.1)
        return self._played[int(costs.argmin())][0]

    def _attempt(self, goal: Array) -> tuple[Clips, Array]:
        goals = goal + _SCATTER * self._rng.standard_normal((self._attempts, goal.shape[1]))
        goals[0] = goal
        played = self.agent.rollouts(self.model.targets_at(goals), int(self._rng.integers(2**31)))
        return played, self.model.scores(played)
