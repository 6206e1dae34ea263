"""The targets of a sweep: a grid, a space-filling sample, or a table."""

from collections.abc import Sequence
from itertools import product
from os import PathLike

from rba_gym.arrays import FilePath
from rba_gym.attributes.targets import Target, checked_strengths
from rba_gym.data.tables import read_numbers

_MAX_TARGETS = 100_000


def choose_targets(
    attributes: Sequence[str],
    grid: int | None,
    samples: int | None,
    targets: Sequence[Target] | FilePath | None,
) -> list[dict[str, float]]:
    if [grid, samples, targets].count(None) != 2:
        raise ValueError("Give exactly one of grid, samples and targets, such as grid=5.")
    if targets is not None:
        if isinstance(targets, str | PathLike):
            return read_targets(targets, attributes)
        if not targets:
            raise ValueError("The list of targets is empty. Add one.")
        return [checked_strengths(attributes, target) for target in targets]
    count = samples if grid is None else max(grid, 0) ** len(attributes)
    if not (count and 1 <= count <= _MAX_TARGETS):
        raise ValueError(f"That makes {count} targets. Ask for 1 to {_MAX_TARGETS}.")
    points: Sequence[Sequence[float]]
    if grid:
        points = [*product([(i + 0.5) / grid for i in range(grid)], repeat=len(attributes))]
    else:
        from scipy.stats import qmc

        points = qmc.Halton(len(attributes), seed=0).random(count).tolist()
    return [{a: round(x, 4) for a, x in zip(attributes, point, strict=True)} for point in points]


def read_targets(path: FilePath, attributes: Sequence[str]) -> list[dict[str, float]]:
    """A target for each row of a table with a column per attribute. An empty cell is free."""
    targets = []
    for line, target in read_numbers(path, attributes):
        try:
            targets.append(checked_strengths(attributes, target))
        except ValueError as error:
            raise ValueError(f"Line {line} of {str(path)!r}: {error}") from None
    if not targets:
        raise ValueError(f"{str(path)!r} has no rows below its header. Add a target.")
    return targets
