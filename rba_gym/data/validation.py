"""Checking that arrays from outside are clips of one space."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from rba_gym.arrays import Array
from rba_gym.data.layout import Layout, stack_steps


def validated(
    name: str, sequences: Sequence[Any], space: Space[Any] | None, first: int = 0
) -> tuple[Layout, list[list[Array]]]:
    """The layout, and for each clip each field's checked [T, ...] array.

    Errors count the clips from `first`.
    """
    stacked = []
    for index, sequence in enumerate(sequences, first):
        try:
            stacked.append(stack_steps(sequence))
        except (LookupError, ValueError) as error:
            raise ValueError(f"The {name} of clip {index} change shape between steps.") from error
    try:
        layout = Layout.of_values(stacked) if space is None else Layout.of_space(space)
        clips = [layout.split(sequence) for sequence in stacked]
    except (LookupError, TypeError) as error:
        raise ValueError(f"The clips' {name} must all have the same parts ({error!r}).") from error
    for index, parts in enumerate(clips, first):
        for spec, part in zip(layout.fields, parts, strict=True):
            if part.dtype.kind not in "biuf" or part.ndim == 0:
                raise ValueError(f"The {name} of clip {index} are not an array of numbers.")
            if part.shape != (len(parts[0]), *spec.shape):
                raise ValueError(
                    f"The {name} of clip {index} have shape {part.shape}, but "
                    f"{(len(parts[0]), *spec.shape)} was expected. All clips must share a space."
                )
            if not np.isfinite(part).all():
                step = np.argwhere(~np.isfinite(part))[0, 0]
                raise ValueError(
                    f"The {name} of clip {index} hold NaN or infinity at step {step}. "
                    "Drop that clip or repair the value."
                )
    return layout, clips
