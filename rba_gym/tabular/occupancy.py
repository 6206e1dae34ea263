"""Which expected attribute values are reachable: linear programs over occupancy measures.

The occupancy x[t, s, a] is the chance of being in s and choosing a at step t. The occupancies of
all policies, however much they remember, are exactly the x ≥ 0 in which what enters a state also
leaves it. An attribute that adds up over steps has an expectation that is linear in x.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import linprog

from rba_gym.arrays import Array
from rba_gym.tabular.mdp import FiniteMDP, MDPSource


class BestPolicy(NamedTuple):
    """An [H, S, A] policy, its [K] expected totals, and their largest scaled miss."""

    policy: Array
    expected: Array
    distance: float


def expected_totals(
    source: MDPSource, amounts: Array, policy: ArrayLike | None, horizon: int
) -> Array:
    """[K] expected sums of [S, A, K] amounts over at most `horizon` steps.

    The policy is one for all steps, as for `policy_values`, or [H, S, A].
    """
    mdp = FiniteMDP.of(source)
    per_pair = _per_pair(mdp, amounts, horizon)
    timed = None if policy is None or np.ndim(policy) < 3 else np.asarray(policy)
    states, totals = mdp.start, np.zeros(per_pair.shape[1])
    for step in range(horizon):
        table = mdp.action_probabilities(policy if timed is None else timed[step])
        occupancy = (states[:, None] * table).ravel()
        totals += occupancy @ per_pair
        states = mdp.continuation.T @ occupancy
    return totals


def reachable_range(source: MDPSource, amounts: Array, horizon: int) -> Array:
    """[K, 2] the least and greatest expected sum of each of the [S, A, K] amounts."""
    mdp = FiniteMDP.of(source)
    flow, supply = _flow(mdp, horizon)
    return np.array(
        [
            [sign * _solve(sign * row, A_eq=flow, b_eq=supply).fun for sign in (1, -1)]
            for row in np.tile(_per_pair(mdp, amounts, horizon).T, horizon)
        ]
    )


def best_policy(
    source: MDPSource, amounts: Array, wanted: ArrayLike, horizon: int, scale: ArrayLike = 1.0
) -> BestPolicy:
    """Minimise the largest |expected − wanted| / scale over the K attributes.

    NaN in `wanted` leaves an attribute free. A distance of 0 means that `wanted` is reachable.
    """
    mdp = FiniteMDP.of(source)
    totals = np.tile(_per_pair(mdp, amounts, horizon).T, horizon)
    goal, units = np.asarray(wanted, float), np.broadcast_to(scale, len(totals))
    if goal.shape != units.shape or not np.all(units > 0):
        raise ValueError(f"Give {len(totals)} wanted values, and scales above 0.")
    asked = ~np.isnan(goal)
    rows, goal = (totals / units[:, None])[asked], (goal / units)[asked]
    flow, supply = _flow(mdp, horizon)
    # The last variable is the distance, which bounds each miss from both sides.
    result = _solve(
        np.append(np.zeros(totals.shape[1]), 1.0),
        A_ub=np.pad(np.vstack([rows, -rows]), ((0, 0), (0, 1)), constant_values=-1.0),
        b_ub=np.concatenate([goal, -goal]),
        A_eq=sparse.hstack([flow, sparse.csr_array((len(supply), 1))]),
        b_eq=supply,
    )
    # The tiny addition makes the policy uniform in states that it never visits.
    occupancy = result.x[:-1].reshape(horizon, mdp.states, mdp.actions).clip(0) + 1e-30
    policy = occupancy / occupancy.sum(axis=2, keepdims=True)
    return BestPolicy(policy, totals @ result.x[:-1], float(result.fun))


def _per_pair(mdp: FiniteMDP, amounts: Array, horizon: int) -> Array:
    if np.ndim(amounts) != 3 or np.shape(amounts)[:2] != (mdp.states, mdp.actions) or horizon < 1:
        raise ValueError(
            f"Give amounts of shape ({mdp.states}, {mdp.actions}, attributes), not "
            f"{np.shape(amounts)}, and a horizon of at least 1."
        )
    return np.reshape(amounts, (mdp.states * mdp.actions, -1))


def _flow(mdp: FiniteMDP, horizon: int) -> tuple[Any, Array]:
    leaving = sparse.kron(sparse.eye_array(horizon * mdp.states), np.ones((1, mdp.actions)))
    entering = sparse.kron(sparse.eye_array(horizon, k=-1), mdp.continuation.T)
    return leaving - entering, np.pad(mdp.start, (0, (horizon - 1) * mdp.states))


def _solve(cost: Array, **constraints: Any) -> Any:
    result = linprog(cost, **constraints)
    if not result.success:
        raise RuntimeError(f"The linear program was not solved: {result.message}")
    return result
