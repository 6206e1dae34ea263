"""The figures that summarise a sweep's table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rba_gym.arrays import Array

_RESAMPLES = 4_000


def attributes_of(table: pd.DataFrame) -> list[str]:
    return [x.removeprefix("asked/") for x in table.columns if x.startswith("asked/")]


def mean_with_interval(table: pd.DataFrame, column: str) -> tuple[float, float, float]:
    """The mean over seeds, and its 95% bootstrap interval, which is NaN for a single seed."""
    by_seed = table.groupby("seed")[column].mean().to_numpy(float)
    if len(by_seed) < 2:
        return float(by_seed.mean()), np.nan, np.nan
    means = np.random.default_rng(0).choice(by_seed, (_RESAMPLES, len(by_seed))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return float(by_seed.mean()), float(low), float(high)


def drag(table: pd.DataFrame, names: Sequence[str], achieved: str) -> Array:
    """[A, A] the change in the row's achieved strength per unit asked of the column's attribute.

    These are least-squares slopes. A perfect agent gives the identity, and a column is NaN where
    the targets do not vary that attribute apart from the others.

    Args:
        achieved: the prefix of the columns of achieved strengths.
    """
    asked = table[[f"asked/{name}" for name in names]]
    centred = (asked - asked.mean()).fillna(0.0).to_numpy()
    outcomes = table[[f"{achieved}/{name}" for name in names]].to_numpy()
    inverse = np.linalg.pinv(centred, rcond=1e-6)
    slopes: Array = (inverse @ (outcomes - outcomes.mean(axis=0))).T
    slopes[:, np.diag(inverse @ centred) < 0.999] = np.nan
    return slopes
