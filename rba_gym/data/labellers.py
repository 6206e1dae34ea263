"""A stand-in for a person: answers comparisons from a rule."""

from collections.abc import Callable, Mapping

import numpy as np

from rba_gym.data.clips import Clip, Clips
from rba_gym.data.labels import Labels

Measure = Callable[[Clip], float]


class SimulatedLabeller:
    """Compares clips by a function of each, and counts the questions in `asked`.

    Args:
        measures: for each attribute, its true value in a clip.
        tie_margin: differences up to this are ties, in the measure's own units. One number,
            or one per attribute.
        mistake_rate: the chance that an answer names the weaker clip. Ties are not affected.
    """

    def __init__(
        self,
        measures: Mapping[str, Measure],
        *,
        tie_margin: float | Mapping[str, float] = 0.0,
        mistake_rate: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.measures = dict(measures)
        self.tie_margins = {
            name: tie_margin.get(name, 0.0) if isinstance(tie_margin, Mapping) else tie_margin
            for name in measures
        }
        if not all(margin >= 0 for margin in self.tie_margins.values()):
            raise ValueError(f"tie_margin={tie_margin} must not be negative.")
        if not 0 <= mistake_rate < 0.5:
            raise ValueError(f"mistake_rate={mistake_rate} must be at least 0 and below 0.5.")
        self.mistake_rate = mistake_rate
        self.asked = dict.fromkeys(measures, 0)
        self._pairs_rng, self._mistakes_rng = np.random.default_rng(seed).spawn(2)

    def __call__(self, attribute: str, a: Clip, b: Clip) -> str:
        """Answer "a", "b" or "tie"."""
        if attribute not in self.measures:
            raise ValueError(f"Unknown attribute {attribute!r}. Known: {list(self.measures)}.")
        lead = float(self.measures[attribute](a)) - float(self.measures[attribute](b))
        if np.isnan(lead):
            raise ValueError(f"The measure of {attribute!r} is NaN for clip {a.id!r} or {b.id!r}.")
        self.asked[attribute] += 1
        if abs(lead) <= self.tie_margins[attribute]:
            return "tie"
        return "a" if (lead > 0) != (self._mistakes_rng.random() < self.mistake_rate) else "b"

    def label(self, clips: Clips, per_attribute: int = 200) -> Labels:
        """Answer `per_attribute` random pairs for each attribute."""
        if len(clips) < 2:
            raise ValueError(f"Comparing needs at least 2 clips, and there are {len(clips)}.")
        rows = []
        for attribute in self.measures:
            for _ in range(per_attribute):
                a, b = (clips[i] for i in self._pairs_rng.choice(len(clips), 2, replace=False))
                rows.append((attribute, a.id, b.id, self(attribute, a, b)))
        return Labels.from_pairs(rows)
