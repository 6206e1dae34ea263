"""Putting questions to a labeller, and a stand-in for a person that answers from a rule."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from rba_gym.arrays import Array, FilePath
from rba_gym.data.clips import Clip, Clips
from rba_gym.data.labels import ANSWERS, Label, Labels, Question
from rba_gym.data.tables import read_table, write_table

Measure = Callable[[Clip], float]
Labeller = Callable[[str, Clip, Clip], str | None]
"""From an attribute and two clips to "a", "b", "tie", or None for "cannot tell"."""
_SMALLEST_STEP, _LARGEST_STEP, _SEARCHED = 0.05, 0.15, 200_000
_SOURCE, _SIMULATED = "source", "simulated"


def measured(measures: Mapping[str, Measure], attribute: str, clip: Clip) -> float:
    value = np.asarray(measures[attribute](clip), float)
    if value.size != 1 or np.isnan(value):
        found = "NaN" if value.size == 1 else f"an array of shape {value.shape}"
        raise ValueError(
            f"The measure of {attribute!r} is {found} for clip {clip.id!r}. It must return one "
            "number, such as a mean over the steps."
        )
    return float(value.item())


def random_questions(
    clips: Clips, attributes: Iterable[str], per_attribute: int, rng: np.random.Generator
) -> list[Question]:
    if len(clips) < 2:
        raise ValueError(f"Comparing needs at least 2 clips, and there are {len(clips)}.")
    pairs = (
        (x, rng.choice(len(clips), 2, False)) for x in attributes for _ in range(per_attribute)
    )
    return [(attribute, clips.ids[a], clips.ids[b]) for attribute, (a, b) in pairs]


def ask(
    labeller: Labeller, clips: Clips, questions: Iterable[Question], earlier: Labels | None = None
) -> Labels:
    """The earlier labels and the answers. An exception carries those so far, with the clips."""
    rows: list[tuple[str, ...]] = list(earlier or ())
    if hasattr(labeller, "see"):  # One that shows videos needs a window's whole episode.
        labeller.see(clips)
    with salvaging(lambda: (clips, Labels.from_pairs(rows))):
        for attribute, a, b in questions:
            if (answer := labeller(attribute, clips[a], clips[b])) is None:
                continue
            if (answer := str(answer).strip().lower()) not in ANSWERS:
                raise ValueError(
                    f"The labeller answered {answer!r} about {attribute!r} in {a} and {b}. "
                    "It must answer 'a', 'b', 'tie' or None."
                )
            rows.append((attribute, a, b, answer))
    return Labels.from_pairs(rows)


@contextmanager
def salvaging(so_far: Callable[[], tuple[Clips, Labels]]) -> Iterator[None]:
    """Let any exception carry the answers so far, unless an inner block has given it later ones."""
    try:
        yield
    except BaseException as error:
        if "labels" not in vars(error):
            vars(error).update(zip(("clips", "labels"), so_far(), strict=True))
            error.add_note("The answers so far are in this exception's `clips` and `labels`.")
        raise


def small_changes(values: Array, per_attribute: int, rng: np.random.Generator) -> Array:
    """[K, 3] a stronger row, a weaker row and a column of [N, A] values that differ mostly there.

    The step is 5% to 15% of that column's range. Of such pairs among those drawn, these are the
    ones that differ least in the other columns.
    """
    scaled = values / np.maximum(np.ptp(values, axis=0), 1e-12)
    pairs = np.unique(rng.integers(len(values), size=(_SEARCHED, 2)), axis=0)
    leads, found = scaled[pairs[:, 0]] - scaled[pairs[:, 1]], []
    for column, lead in enumerate(leads.T):
        aside = np.abs(np.delete(leads, column, axis=1)).max(axis=1, initial=0.0)
        # Where values come in coarse steps, the smallest step that there is has to do.
        largest = max(_LARGEST_STEP, 1.01 * lead[lead > _SMALLEST_STEP].min(initial=1.0))
        rows = rng.permutation(np.flatnonzero((lead > _SMALLEST_STEP) & (lead <= largest)))
        rows = rows[
            np.argsort(aside[rows], kind="stable")[: min(per_attribute, len(rows) // 2 + 1)]
        ]
        found.append(np.column_stack([pairs[rows], np.full(len(rows), column)]))
    return np.vstack(found)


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
        lead = measured(self.measures, attribute, a) - measured(self.measures, attribute, b)
        self.asked[attribute] += 1
        if abs(lead) <= self.tie_margins[attribute]:
            return "tie"
        return "a" if (lead > 0) != (self._mistakes_rng.random() < self.mistake_rate) else "b"

    def label(self, clips: Clips, per_attribute: int = 200) -> Labels:
        """Answer `per_attribute` random pairs for each attribute."""
        questions = random_questions(clips, self.measures, per_attribute, self._pairs_rng)
        return ask(self, clips, questions)

    def label_changes(self, clips: Clips, per_attribute: int = 200) -> Labels:
        """For `fit_local`: pairs that differ a little in one attribute, and less in others."""
        names = list(self.measures)
        values = np.array([[measured(self.measures, x, clip) for x in names] for clip in clips])
        found = small_changes(values, per_attribute, self._pairs_rng)
        return ask(self, clips, [(names[x], clips.ids[a], clips.ids[b]) for a, b, x in found])


def write_simulated(labels: Labels, path: FilePath) -> None:
    """A label file that says where it came from, so that it can be told from a person's."""
    write_table(path, (*Label._fields, _SOURCE), ((*label, _SIMULATED) for label in labels))


def check_only_simulated(path: Path) -> None:
    """Refuse a file that may hold a person's answers, before it is replaced."""
    with suppress(ValueError):
        if not path.exists() or all(
            cells[1] == _SIMULATED for _, cells in read_table(path, ("attribute", _SOURCE))
        ):
            return
    raise ValueError(f"{str(path)!r} may hold a person's answers. Move it, or name another file.")
