"""Judging episodes against a target. Every hit rate in the project is computed here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rba_gym.agents.trust import warning_signs
from rba_gym.arrays import Array, FilePath
from rba_gym.attributes.model import ModelSource, load, vote
from rba_gym.attributes.targets import Target, checked_target
from rba_gym.data.clips import Clip, Clips
from rba_gym.data.labellers import Measure, measured

if TYPE_CHECKING:
    from rba_gym.agents.agent import Agent

COARSE, FINE = 0.10, 0.05
JUDGING_SEED = 1_000


@dataclass(frozen=True)
class Truth:
    """The true attributes, read from the simulator, and their values on the reference clips."""

    measures: Mapping[str, Measure]
    reference: Mapping[str, Array]
    success: Callable[[Clip], bool] | None = None
    """Whether an episode did its task, for an environment that does not say."""

    @classmethod
    def of(
        cls,
        measures: Mapping[str, Measure],
        reference: Clips | FilePath,
        success: Callable[[Clip], bool] | None = None,
    ) -> "Truth":
        clips = Clips.load(reference)
        values = {x: np.array([measured(measures, x, clip) for clip in clips]) for x in measures}
        return cls(measures, values, success)

    def wanted(self, name: str, strengths: float | Array) -> Any:
        """The true values that strengths stand for: those quantiles of the reference, or NaN."""
        values = np.quantile(self.reference[name], np.nan_to_num(strengths))
        return np.where(np.isnan(strengths), np.nan, values)[()]

    def range(self, name: str) -> float:
        return float(np.ptp(self.reference[name]))

    def strengths(self, name: str, values: Array) -> Array:
        """The ranks of true values among the reference clips."""
        ranked = np.sort(self.reference[name])
        below, up_to = (ranked.searchsorted(values, side) for side in ("left", "right"))
        return np.asarray(np.minimum((below + up_to) * (50 / len(ranked)) / 100, 1.0))

    def target_like(self, clip: Clip) -> dict[str, float]:
        """The target that stands for this clip's true values."""
        return {x: float(self.strengths(x, np.array(f(clip)))) for x, f in self.measures.items()}


def judge(
    episodes: Clips,
    targets: Target | Sequence[Target],
    model: ModelSource,
    truth: Truth | None = None,
) -> pd.DataFrame:
    """A row for each whole episode of any policy, given one target or each episode's.

    The columns are `finished`, `steps`, `native_return`, those of `warning_signs`, and for each
    attribute the `asked/` (NaN if free) and the model's `estimated/` strength. With a truth there
    are also `wanted/` and `achieved/` true values, the `true_strength/`, the `error/` as a share
    of the true range and its mean `error`, and `coarse_hit` and `fine_hit`: a finished episode with
    every targeted error within 10% or 5%.
    """
    model = load(model)
    listed = targets if isinstance(targets, Sequence) else [targets] * len(episodes)
    targets = [checked_target(model, target) for target in listed]
    if len(targets) != len(episodes):
        raise ValueError(f"There are {len(targets)} targets for {len(episodes)} episodes.")
    if not isinstance(truth, Truth | None):
        raise TypeError("Give the truth as rba_gym.Truth.of(measures, the model's clips).")
    if truth and truth.success:
        episodes = episodes.judged(truth.success)
    table = pd.DataFrame(
        {
            "finished": model.timing.finished_each(episodes),
            "steps": [len(clip) for clip in episodes],
            "native_return": [np.sum(clip.infos.get("native_reward", np.nan)) for clip in episodes],
        }
    )
    votes = model.votes(episodes)
    estimates = model.scale.strengths(vote(votes, model.shares)).round(9)
    for name, strengths in zip(model.attributes, estimates.T, strict=True):
        table[f"asked/{name}"] = [target.get(name, np.nan) for target in targets]
        table[f"estimated/{name}"] = strengths
    table = table.assign(**warning_signs(episodes, targets, model, votes))
    if truth is None:
        return table
    if unknown := {name for target in targets for name in target} - set(truth.measures):
        raise ValueError(f"There is no true measure of {sorted(unknown)}. Add one to judge by.")
    worst = np.zeros(len(table))
    for name in truth.measures:
        wanted = truth.wanted(name, np.array([target.get(name, np.nan) for target in targets]))
        achieved = np.array([measured(truth.measures, name, clip) for clip in episodes])
        table[f"wanted/{name}"], table[f"achieved/{name}"] = wanted, achieved
        table[f"true_strength/{name}"] = truth.strengths(name, achieved)
        table[f"error/{name}"] = error = np.abs(achieved - wanted) / truth.range(name)
        worst = np.where(np.isnan(wanted), worst, np.maximum(worst, error))
    table["error"] = table[[f"error/{name}" for name in truth.measures]].mean(axis=1)
    table["coarse_hit"] = table["finished"] & (worst <= COARSE)
    table["fine_hit"] = table["finished"] & (worst <= FINE)
    return table


def evaluate(
    agent: "Agent",
    targets: Target | Sequence[Target] | None = None,
    *,
    truth: Truth | None = None,
    episodes: int = 10,
    seed: int = JUDGING_SEED,
) -> pd.DataFrame:
    """Play `episodes` at each target: `judge`'s rows, with the target's number in `target`."""
    if not hasattr(agent, "rollouts"):
        raise TypeError(
            "`evaluate` takes an agent from `train`. For any other policy, use "
            "rba_gym.judge(rba_gym.collect(env, policy), target, model)."
        )
    listed = targets if isinstance(targets, Sequence) else [targets]
    return play_and_judge(agent, listed, truth, episodes, seed)[1]


def play_and_judge(
    agent: "Agent", targets: Sequence[Target | None], truth: Truth | None, episodes: int, seed: int
) -> tuple[Clips, pd.DataFrame]:
    resolved = [agent.resolve(target, warn=True) for target in targets]
    asked = [target for target in resolved for _ in range(episodes)]
    table = judge(played := agent.rollouts(asked, seed), asked, agent.model, truth)
    return played, table.assign(target=np.repeat(np.arange(len(targets)), episodes))
