"""A finite MDP, stored as the list of its possible outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from rba_gym.arrays import Array

Outcome = tuple[float, int, float, bool]
Dynamics = Mapping[int, Mapping[int, Sequence[Outcome]]]
"""`P[s][a]` lists (probability, next state, reward, terminated), as in Gymnasium's toy text."""


@dataclass(frozen=True, eq=False)
class FiniteMDP:
    """The dynamics p(s′, r | s, a) of S states and A actions, as N outcomes.

    Outcomes may share a next state and differ in reward, which makes the reward random.

    Attributes:
        state, action, probability, next_state, reward, terminated: [N]
        start: [S] the distribution of the first state.
    """

    state: Array
    action: Array
    probability: Array
    next_state: Array
    reward: Array
    terminated: Array
    start: Array

    def __post_init__(self) -> None:
        for indices in (self.state, self.next_state):
            if len(wrong := indices[(indices < 0) | (indices >= self.states)]):
                raise ValueError(f"There is no state {wrong[0]}: they are 0 to {self.states - 1}.")
        if not (np.all(self.probability >= 0) and np.isfinite(self.reward).all()):
            raise ValueError("Probabilities must be at least 0, and rewards finite.")
        totals = self._per_pair(self.probability)
        if len(faults := np.argwhere(np.abs(totals - 1) > 1e-6)):
            state, action = faults[0]
            raise ValueError(
                f"The probabilities of action {action} in state {state} add up to "
                f"{totals[state, action]:g}. Give every action in every state a total of 1."
            )
        if not (np.all(self.start >= 0) and abs(self.start.sum() - 1) < 1e-6):
            raise ValueError("The start must be a state, or probabilities that add up to 1.")

    @classmethod
    def from_dynamics(cls, dynamics: Dynamics, start: int | ArrayLike = 0) -> "FiniteMDP":
        rows = [
            (state, action, *outcome)
            for state, choices in dynamics.items()
            for action, outcomes in choices.items()
            for outcome in outcomes
        ]
        if not rows or any(len(row) != 6 for row in rows):
            raise ValueError("P[s][a] must list (probability, next state, reward, terminated).")
        kinds = (int, int, float, int, float, bool)
        columns = zip(np.array(rows, float).T, kinds, strict=True)
        s, a, p, s_next, r, ends = (column.astype(kind) for column, kind in columns)
        first = np.asarray(start) if np.ndim(start) else np.arange(len(dynamics)) == start
        return cls(s, a, p, s_next, r, ends, first.astype(float))

    @classmethod
    def of(cls, source: "MDPSource") -> "FiniteMDP":
        """The MDP of any environment that exposes `P`, such as FrozenLake and Taxi."""
        if isinstance(source, FiniteMDP):
            return source
        env: Any = source.unwrapped
        if not hasattr(env, "P"):
            raise ValueError(f"{env} has no table `P`. Use a toy-text or FiniteMDPEnv environment.")
        return cls.from_dynamics(env.P, getattr(env, "initial_state_distrib", 0))

    @property
    def states(self) -> int:
        return len(self.start)

    @cached_property
    def actions(self) -> int:
        return int(self.action.max()) + 1

    @cached_property
    def pair(self) -> Array:
        """[N] the index s·A + a of each outcome."""
        pair: Array = self.state * self.actions + self.action
        return pair

    @cached_property
    def expected_rewards(self) -> Array:
        """[S, A]"""
        return self._per_pair(self.probability * self.reward)

    @cached_property
    def continuation(self) -> Any:
        """Sparse [S·A, S]: the chance of reaching each state with the episode still going."""
        return sparse.csr_array(
            (self.probability * ~self.terminated, (self.pair, self.next_state)),
            shape=(self.states * self.actions, self.states),
        )

    def action_probabilities(self, policy: ArrayLike | None) -> Array:
        """[S, A] for [S] actions, [S, A] probabilities, or None for the uniform policy."""
        shape = self.states, self.actions
        table = np.full(shape, 1 / self.actions) if policy is None else np.asarray(policy)
        if table.shape == shape[:1]:
            table = table[:, None] == np.arange(self.actions)
        if table.shape != shape or not (np.all(table >= 0) and np.allclose(table.sum(axis=1), 1)):
            raise ValueError(
                f"A policy is {self.states} actions below {self.actions}, or a {shape} table whose "
                "rows are probabilities that add up to 1."
            )
        return table.astype(float)

    def chain(self, policy: Array) -> Any:
        """Sparse [S, S]: the chance of each move under an [S, A] policy, endings left out."""
        chances = policy.ravel()[self.pair] * self.probability * ~self.terminated
        moves = sparse.csr_array((chances, (self.state, self.next_state)), (self.states,) * 2)
        moves.eliminate_zeros()
        return moves

    def _per_pair(self, values: Array) -> Array:
        return np.bincount(self.pair, values, self.states * self.actions).reshape(self.states, -1)


MDPSource = FiniteMDP | gym.Env[Any, Any]
