"""Showing the agent its target and its running strengths."""

import copy
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rba_gym.arrays import Array
from rba_gym.attributes.targets import Targets
from rba_gym.data.layout import Layout

KEY = "rba_target"
FREE = -1.0
SMALLEST_IMAGE = 36
"""The side that SB3's convolutions need."""
_LOW, _HIGH = -1.0, 2.0


def sb3_reads(space: Space[Any], nested: bool = False) -> bool:
    """Whether SB3's policies take this space as it is, alone or `nested` in a Dict."""
    if isinstance(space, spaces.Dict):
        return not nested and all(sb3_reads(part, True) for part in space.values())
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return not np.any(space.start) and len(space.shape or ()) < 2
    if nested and isinstance(space, spaces.Box) and len(space.shape) == 3:
        is_image = space == spaces.Box(0, 255, space.shape, np.uint8)
        return not is_image or sorted(space.shape)[1] >= SMALLEST_IMAGE
    return not isinstance(space, spaces.Tuple)


class TargetObserver:
    """Adds A target strengths (−1 where free) and A running strengths to each observation.

    A Dict gains a flat key and an image becomes a Dict, as SB3's policies need. Every other
    space becomes one vector, with discrete values one-hot, and so does a part that SB3 cannot read.
    """

    def __init__(self, space: Space[Any], attributes: int) -> None:
        space = copy.deepcopy(space)  # Or seeding ours would reseed the environment's own parts.
        added = spaces.Box(_LOW, _HIGH, (2 * attributes,), np.float32)
        self._layout = Layout.of_space(space)
        self._was_dict = isinstance(space, spaces.Dict)
        self._flattened: dict[str, Layout] = {}
        self.space: Space[Any]
        if isinstance(space, spaces.Dict):
            if KEY in space.spaces:
                raise ValueError(f"The observations already have a key {KEY!r}. Wrap only once.")
            awkward = {k: part for k, part in space.items() if not sb3_reads(part, nested=True)}
            self._flattened = {key: Layout.of_space(part) for key, part in awkward.items()}
            flat_parts = {key: _joined(part) for key, part in awkward.items()}
            self.space = spaces.Dict({**space.spaces, **flat_parts, KEY: added})
        elif isinstance(space, spaces.Box) and len(space.shape) > 2 and sb3_reads(space, True):
            self.space = spaces.Dict({"observation": space, KEY: added})
        else:
            self.space = _joined(space, added)

    def extend(
        self, observations: Any, targets: Targets, strengths: Array, index: int | slice
    ) -> Any:
        """Extend a batch (for a slice) or a single observation (for a row number)."""
        asked = np.where(targets.free[index], FREE, targets.strengths[index])
        running = np.minimum(np.maximum(strengths[index], _LOW), _HIGH)
        added = np.concatenate([asked, running], axis=-1, dtype=np.float32)
        rows, shape = (len(added), (len(added), -1)) if added.ndim == 2 else (1, (-1,))
        if isinstance(self.space, spaces.Dict):
            parts = dict(observations) if self._was_dict else {"observation": observations}
            for key, layout in self._flattened.items():
                flat = layout.flatten(parts[key], rows).reshape(shape)
                parts[key] = flat.astype(self.space[key].dtype)
            return {**parts, KEY: added}
        flat = self._layout.flatten(observations, rows).reshape(shape)
        return np.concatenate([flat, added], axis=-1, dtype=self.space.dtype)


def _joined(*parts: Space[Any]) -> spaces.Box:
    """One vector of floats for all the parts."""
    flat: list[Any] = [spaces.flatten_space(part) for part in parts]
    dtype: Any = np.float64 if flat[0].dtype == np.float64 else np.float32
    low = np.concatenate([part.low for part in flat], dtype=dtype)
    high = np.concatenate([part.high for part in flat], dtype=dtype)
    return spaces.Box(low, high, dtype=dtype)
