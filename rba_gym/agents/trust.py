"""Whether to believe an agent when there is no ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rba_gym.arrays import Array
from rba_gym.attributes.model import AttributeModel, vote
from rba_gym.attributes.networks import BoundNetwork
from rba_gym.attributes.targets import Target, Targets
from rba_gym.data.clips import Clips

_OUTSIDE_SURPRISE = 6.0
_LIMITS = {
    "estimated_miss": (0.1, "the model itself puts it {:.0%} of a range from its target"),
    "disagreement": (0.1, "the ensemble's members differ by {:.0%} of a range"),
    "outside": (0.5, "{:.0%} of its steps are unlike the corpus"),
}


def warning_signs(
    episodes: Clips, targets: Sequence[Target], model: AttributeModel, votes: Array
) -> dict[str, Array]:
    """[len(episodes)] figures that need no true values, given `model.votes(episodes)`.

    Returns:
        estimated_miss: the largest distance from score to target, in reference ranges.
        disagreement: the largest spread of a targeted score over the ensemble.
        outside: the share of steps that surprise the guide far more than the corpus's do.
    """
    asked, scores = Targets.of(model, targets), vote(votes, model.shares)
    outside = np.full(len(episodes), np.nan)
    for row, clip in enumerate(episodes if model.guide else ()):
        guide = BoundNetwork(model.guide, model.inputs.blocks.old.start, len(clip))
        # At the episode's own scores: a plain miss is no reason to doubt what the model reports.
        goals = np.tile(scores[row].clip(0, 1), (len(clip), 1))
        guide.aim(goals, np.zeros(goals.shape, bool))
        errors = guide(model.inputs.rows(clip))[:, :-1]
        outside[row] = np.mean((errors**2).sum(axis=1) > _OUTSIDE_SURPRISE)
    return {
        "estimated_miss": asked.gaps(scores).max(axis=1),
        "disagreement": (votes.std(axis=0) * ~asked.free).max(axis=1),
        "outside": outside,
    }


@dataclass(frozen=True)
class Verdict:
    """The reasons to doubt an agent. With none, it can be trusted as far as the labels can."""

    doubts: tuple[str, ...]

    @property
    def trusted(self) -> bool:
        return not self.doubts

    def __str__(self) -> str:
        if self.trusted:
            return "Trust it: it finishes, is on target by the model, and stays near the corpus."
        return (
            f"Doubt it: {'; '.join(self.doubts)}. Train from the clips or for longer, ask for a "
            "target nearer to them, or label the agent's own clips."
        )


def verdict(results: pd.DataFrame) -> Verdict:
    """Judge the rows of `evaluate`, target by target, without looking at any true values."""
    if "target" not in results or results["target"].nunique() == 1:
        return Verdict(_doubts(results))
    doubted = {n: doubts for n, rows in results.groupby("target") if (doubts := _doubts(rows))}
    if not doubted:
        return Verdict(())
    number, (first, *rest) = next(iter(doubted.items()))
    share = f"{len(doubted)} of {results['target'].nunique()} targets"
    return Verdict((f"at {share}, such as number {number!s}, {first}", *rest))


def _doubts(results: pd.DataFrame) -> tuple[str, ...]:
    doubts = [
        reason.format(value)
        for column, (limit, reason) in _LIMITS.items()
        if (value := results[column].median()) > limit
    ]
    if (unfinished := 1 - results["finished"].mean()) > 0.2:
        doubts.insert(0, f"{unfinished:.0%} of its episodes do not finish")
    return tuple(doubts)
