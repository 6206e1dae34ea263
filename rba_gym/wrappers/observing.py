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
_LOW, _HIGH = -1.0, 2.0


class TargetObserver:
    """Adds A target strengths (−1 where free) and A running strengths to each observation.

    A Dict gains a flat key and an image becomes a Dict, as SB3's policies need. Every other
    space becomes one vector, with discrete values one-hot.
    """

    def __init__(self, space: Space[Any], attributes: int) -> None:
        space = copy.deepcopy(space)  # Or seeding ours would reseed the environment's own parts.
        added = spaces.Box(_LOW, _HIGH, (2 * attributes,), np.float32)
        self._layout = Layout.of_space(space)
        self._was_dict = isinstance(space, spaces.Dict)
        self.space: Space[Any]
        if isinstance(space, spaces.Dict):
            if KEY in space.spaces:
                raise ValueError(f"The observations already have a key {KEY!r}. Wrap only once.")
            self.space = spaces.Dict({**space.spaces, KEY: added})
        elif isinstance(space, spaces.Box) and len(space.shape) > 2:
            self.space = spaces.Dict({"observation": space, KEY: added})
        else:
            flat = spaces.flatten_space(space)
            assert isinstance(flat, spaces.Box)
            dtype: Any = np.float64 if flat.dtype == np.float64 else np.float32
            low = np.concatenate([flat.low, added.low], dtype=dtype)
            high = np.concatenate([flat.high, added.high], dtype=dtype)
            self.space = spaces.Box(low, high, dtype=dtype)

    def extend(
        self, observations: Any, targets: Targets, strengths: Array, index: int | slice
    ) -> Any:
        """Extend a batch (for a slice) or a single observation (for a row number)."""
        asked = np.where(targets.free[index], FREE, targets.strengths[index])
        running = np.minimum(np.maximum(strengths[index], _LOW), _HIGH)
        added = np.concatenate([asked, running], axis=-1, dtype=np.float32)
        if isinstance(self.space, spaces.Dict):
            return {
                **(observations if self._was_dict else {"observation": observations}),
                KEY: added,
            }
        flat = self._layout.flatten(observations, len(added) if added.ndim == 2 else 1)
        flat = flat if added.ndim == 2 else flat[0]
        return np.concatenate([flat, added], axis=-1, dtype=self.space.dtype)
