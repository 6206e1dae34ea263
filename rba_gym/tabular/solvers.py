"""Returns, values and optimal policies of a finite MDP."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph, linalg

from rba_gym.arrays import Array
from rba_gym.tabular.mdp import FiniteMDP, MDPSource

_LOOK_AHEAD = 60
_DIRECT_STATES = 1_000
_TIE = 1e-9


class Solution(NamedTuple):
    """[S] state values, [S, A] action values, and the policy that they belong to."""

    v: Array
    q: Array
    policy: Array


def discounted_return(rewards: ArrayLike, gamma: float = 1.0) -> float:
    """Σₖ γᵏ·rewards[k]."""
    _check_gamma(gamma)
    values = np.asarray(rewards, float)
    return float(values @ gamma ** np.arange(len(values)))


def path_probability(
    source: MDPSource, states: Sequence[int], policy: ArrayLike | None = None
) -> float:
    """The chance of visiting these states in order, from the first. None is the uniform policy."""
    mdp = FiniteMDP.of(source)
    if not all(0 <= state < mdp.states for state in states):
        raise ValueError(f"The path {list(states)} must keep to states 0 to {mdp.states - 1}.")
    chances = mdp.action_probabilities(policy).ravel()[mdp.pair] * mdp.probability
    probability = 1.0
    for step, (here, there) in enumerate(pairwise(states), 2):
        may_end = step == len(states)
        moves = (mdp.state == here) & (mdp.next_state == there) & (may_end | ~mdp.terminated)
        probability *= chances[moves].sum()
    return float(probability)


def policy_values(
    source: MDPSource, policy: ArrayLike | None = None, gamma: float = 1.0
) -> Solution:
    """Solve v = (I − γP)⁻¹R for [S] actions, [S, A] probabilities, or the uniform policy."""
    _check_gamma(gamma)
    mdp = FiniteMDP.of(source)
    table = mdp.action_probabilities(policy)
    if gamma == 1 and len(stuck := np.flatnonzero(_ways_out(mdp, table > 0) < 0)):
        raise ValueError(
            f"From state {stuck[0]} the policy never ends, so its value at gamma=1 is undefined. "
            "Use gamma below 1, or a policy that ends."
        )
    system = sparse.eye_array(mdp.states, format="csr") - gamma * mdp.chain(table)
    v = solve(system, (table * mdp.expected_rewards).sum(axis=1))
    return Solution(v, _backup(mdp, v, gamma), table if policy is None else np.asarray(policy))


def value_iteration(
    source: MDPSource, gamma: float = 1.0, tolerance: float = 1e-12, max_sweeps: int = 100_000
) -> Solution:
    """Sweep until no value moves by more than `tolerance`, relative to the largest."""
    _check_gamma(gamma)
    mdp = FiniteMDP.of(source)
    # From the values of a policy that ends, a free loop cannot pass for a good choice at γ = 1.
    v = policy_values(mdp, _ending_policy(mdp)).v if gamma == 1 else np.zeros(mdp.states)
    for _ in range(max_sweeps):
        q = _backup(mdp, v, gamma)
        v, before = np.maximum.reduce(list(q.T)), v
        if np.abs(v - before).max() <= tolerance * (scale := max(1.0, np.abs(v).max())):
            best = q >= v[:, None] - max(_TIE, 10 * tolerance) * scale
            return Solution(v, q, _ending_policy(mdp, best) if gamma == 1 else q.argmax(axis=1))
    raise ValueError(
        f"The values still change after {max_sweeps} sweeps. If a loop pays for ever, use gamma "
        "below 1; otherwise raise max_sweeps or use policy_iteration."
    )


def policy_iteration(source: MDPSource, gamma: float = 1.0) -> Solution:
    """Evaluate and improve until no action is better. At γ = 1, among policies that end."""
    mdp = FiniteMDP.of(source)
    policy = _ending_policy(mdp) if gamma == 1 else mdp.expected_rewards.argmax(axis=1)
    while True:
        v, q, _ = solution = policy_values(mdp, policy, gamma)
        better = q.max(axis=1) > v + _TIE * max(1.0, np.abs(v).max())
        if not better.any():
            return solution
        # A sweep costs a hundredth of a solve, and looking further ahead saves most of the solves.
        for _ in range(_LOOK_AHEAD if gamma < 1 else 0):
            q = _backup(mdp, np.maximum.reduce(list(q.T)), gamma)
        policy = np.where(better | (gamma < 1), q.argmax(axis=1), policy)


def solve(system: Any, rhs: Array) -> Array:
    """Solve a sparse system to rounding error.

    Factorising fills in hopelessly on well-mixed graphs, and iterating crawls on chains and
    grids. Each method is fast where the other is slow, so the cheap failure goes first.
    """
    if len(rhs) > _DIRECT_STATES:
        with np.errstate(all="ignore"):
            x, _ = linalg.gcrotmk(system, rhs, rtol=1e-13, atol=0.0, maxiter=12)
        if np.abs(system @ x - rhs).max() <= 1e-11 * max(np.abs(rhs).max(), np.abs(x).max() / 100):
            return np.asarray(x)
    return np.atleast_1d(linalg.spsolve(system.tocsc(), rhs))


def _backup(mdp: FiniteMDP, v: Array, gamma: float) -> Array:
    """[S, A] q(s, a) = Σ p(s′, r | s, a)·[r + γ·v(s′)]."""
    q: Array = mdp.expected_rewards + gamma * (mdp.continuation @ v).reshape(mdp.states, -1)
    return q


def _ways_out(mdp: FiniteMDP, allowed: Array) -> Array:
    """[S] an action, among the [S, A] allowed, that may lead nearer an ending; −1 if none."""
    usable = allowed.ravel()[mdp.pair] & (mdp.probability > 0)
    end = mdp.states
    sources, actions = mdp.state[usable], mdp.action[usable]
    targets = np.where(mdp.terminated, end, mdp.next_state)[usable]
    backward = sparse.csr_array((np.ones(len(sources)), (targets, sources)), (end + 1, end + 1))
    _, nearer = csgraph.breadth_first_order(backward, end, return_predecessors=True)
    ways, leads_there = np.full(end, -1), targets == nearer[sources]
    ways[sources[leads_there]] = actions[leads_there]
    return ways


def _ending_policy(mdp: FiniteMDP, allowed: Array | None = None) -> Array:
    everything = np.ones((mdp.states, mdp.actions), bool)
    policy = _ways_out(mdp, everything if allowed is None else allowed)
    if policy.min() < 0:
        raise ValueError(f"From state {policy.argmin()} the episode never ends. Use gamma below 1.")
    return policy


def _check_gamma(gamma: float) -> None:
    if not 0 <= gamma <= 1:
        raise ValueError(f"gamma={gamma} must be in [0, 1].")
