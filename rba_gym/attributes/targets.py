"""Targets: the strengths that a user asks for."""

import difflib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes.model import AttributeModel

Target = Mapping[str, float]
TargetSampler = Callable[[np.random.Generator], Target]
_NEAR_SCORE, _NEAR_RANK = 0.1, 0.15


def checked_target(model: AttributeModel, target: Target) -> dict[str, float]:
    """A copy of `target` with plain floats, or a ValueError that says what is allowed."""
    return checked_strengths(model.attributes, target)


def checked_strengths(attributes: Sequence[str], target: Target) -> dict[str, float]:
    known = ", ".join(attributes)
    if not isinstance(target, Mapping) or not target:
        raise ValueError(
            f"A target is a dict from one or more attributes ({known}) to strengths in [0, 1], "
            f"not {target!r}."
        )
    checked = {}
    for name, value in target.items():
        check_name(attributes, name)
        try:
            checked[name] = float(value)  # YAML reads 1e-1 as a string.
        except (TypeError, ValueError):
            checked[name] = float("nan")
        if not 0 <= checked[name] <= 1:
            raise ValueError(
                f"Target {name}={value} is not a number in [0, 1]. A strength is a rank among the "
                "reference clips: 0.8 is stronger than 80% of them."
            )
    return checked


def check_name(attributes: Sequence[str], name: str) -> None:
    if name not in attributes:
        close = difflib.get_close_matches(str(name).lower(), attributes, 1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ValueError(
            f"Unknown attribute {name!r}. The model has: {', '.join(attributes)}.{hint}"
        )


def warn_if_unseen(model: AttributeModel, target: Target) -> None:
    """Warn about a combination of strengths that no reference clip comes near."""
    batch = Targets.of(model, [target])
    by_rank = (np.abs(model.reference_strengths - batch.strengths) * ~batch.free).max(axis=1)
    distances = batch.gaps(model.reference_scores).max(axis=1)
    # Ranks exaggerate gaps where clips crowd, and scores where they are sparse.
    if len(target) > 1 and distances.min() > _NEAR_SCORE and by_rank.min() > _NEAR_RANK:
        seen = dict(
            zip(model.attributes, model.reference_strengths[distances.argmin()], strict=True)
        )
        nearest = {name: round(float(seen[name]), 2) for name in target}
        warnings.warn(
            f"No reference clip comes near the target {dict(target)}, so it may be out of reach. "
            f"The nearest one seen is {nearest}.",
            stacklevel=4,
        )


@dataclass(frozen=True, eq=False)
class Targets:
    """The targets of a batch. A change makes a new object, so plugins may cache by identity.

    Attributes:
        strengths: [B, A] in the order of `model.attributes`; 0.5 where free.
        scores: [B, A] the scores that those strengths stand for.
        free: [B, A] True where the target leaves the attribute out.
    """

    strengths: Array
    scores: Array
    free: Array

    @classmethod
    def of(cls, model: AttributeModel, targets: Sequence[Target]) -> "Targets":
        free = np.array([[name not in target for name in model.attributes] for target in targets])
        strengths = np.array([[t.get(name, 0.5) for name in model.attributes] for t in targets])
        return cls(strengths, model.scale.scores(strengths), free)

    def gaps(self, scores: Array) -> Array:
        """[B, A] how far [B, A] scores are from the targets; 0 where free."""
        gaps: Array = np.abs(scores - self.scores) * ~self.free
        return gaps
