"""Faults in a set of labels that a person can put right."""

import warnings
from typing import Literal

import numpy as np

from rba_gym.attributes.selection import Comparisons

_SHOWN = 4
_SMALLEST_GROUP, _GROUPED = 0.1, 0.8


def warn_about_labels(name: str, pairs: Comparisons, ids: list[str]) -> None:
    """Point out circles of "stronger than", and groups that were never compared with each other."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    def groups(chosen: Comparisons, connection: Literal["weak", "strong"]) -> list[list[str]]:
        edges = np.ones(len(chosen.tie)), (chosen.stronger, chosen.weaker)
        _, group = connected_components(coo_array(edges, (len(ids),) * 2), connection=connection)
        members = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
        return sorted(([ids[i] for i in x] for x in members if len(x) > 1), key=len)

    if circles := groups(pairs[~pairs.tie], "strong"):
        warnings.warn(
            f"The labels of {name!r} contradict each other in {len(circles)} group(s) of clips, "
            f"each stronger than the next in a circle, such as {_some(circles[0])}. The fit allows "
            "for some wrong labels, but correcting them helps.",
            stacklevel=3,
        )
    linked = groups(pairs, "weak")
    total = sum(map(len, linked))
    # Random pairs leave many scraps, which the model's few inputs tie together well enough.
    large = [group for group in linked if len(group) >= max(3, _SMALLEST_GROUP * total)]
    if len(large) > 1 and sum(map(len, large)) >= _GROUPED * total:
        warnings.warn(
            f"The labels of {name!r} fall into {len(large)} groups of clips that were never "
            f"compared with each other, such as {_some(large[0])} and {_some(large[1])}. Compare "
            "some clips across them.",
            stacklevel=3,
        )


def _some(ids: list[str]) -> str:
    return f"({', '.join(ids[:_SHOWN])}{', …' if len(ids) > _SHOWN else ''})"
