"""The exact optimum of a learned reward on a finite MDP.

A learned reward depends on the episode so far. So the MDP is unrolled into one whose state is
the number of times that each transition has happened, and that one is solved.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rba_gym.arrays import Array
from rba_gym.attributes.model import ModelSource, load
from rba_gym.attributes.targets import Target
from rba_gym.data.environments import SUCCESS_KEY
from rba_gym.rewards.protocol import RewardPlugin
from rba_gym.tabular.mdp import FiniteMDP, MDPSource
from rba_gym.tabular.occupancy import expected_totals
from rba_gym.tabular.solvers import value_iteration
from rba_gym.wrappers.core import Scorer

_MAX_HISTORIES = 1_000_000
History = tuple[int, ...]
"""Indices of the MDP's outcomes, in order."""


class LearnedOptimum(NamedTuple):
    """The best expected learned return, and the [K] expected totals of a policy that gets it."""

    learned_return: float
    expected: Array


def learned_optimum(
    source: MDPSource,
    amounts: Array,
    model: ModelSource,
    target: Target,
    horizon: int,
    reward: str | RewardPlugin = "tracking",
) -> LearnedOptimum:
    """What a perfect optimiser of the undiscounted learned return would do.

    An episode counts as a success if it terminates within `horizon` steps. The answer is exact
    if the return does not depend on the order of the transitions, which holds for the built-in
    rewards on whole episodes unless an attribute uses the change in action.

    Args:
        amounts: [S, A, K] what each choice adds to each true attribute.
    """
    mdp, model = FiniteMDP.of(source), load(model)
    states, edges, finished = _unroll(mdp, horizon)
    node, outcome, successor = np.array(edges).T
    payments = np.zeros(len(edges))
    box = spaces.Discrete(mdp.states), spaces.Discrete(mdp.actions)
    for paths in finished.values():
        scorer = Scorer(model, target, len(paths), *box, reward)
        payments[list(paths)] = _returns(scorer, mdp, np.array(list(paths.values())))
    start = np.pad(mdp.start[mdp.start > 0], (0, len(states) - int(np.count_nonzero(mdp.start))))
    action, probability = mdp.action[outcome], mdp.probability[outcome]
    unrolled = FiniteMDP(
        node, action, probability, successor.clip(0), payments, successor < 0, start
    )
    v, _, policy = value_iteration(unrolled)
    expected = expected_totals(unrolled, np.asarray(amounts)[states], policy, horizon)
    return LearnedOptimum(float(start @ v), expected)


def _unroll(
    mdp: FiniteMDP, horizon: int
) -> tuple[list[int], list[tuple[int, int, int]], dict[int, dict[int, History]]]:
    """Each node's state; (node, outcome, next node or −1) edges; ending edges' paths by length."""
    outcomes = [np.flatnonzero((mdp.state == s) & (mdp.probability > 0)) for s in range(mdp.states)]
    nodes: list[tuple[int, History]] = [(int(state), ()) for state in np.flatnonzero(mdp.start)]
    known: dict[Any, int] = {}
    edges: list[tuple[int, int, int]] = []
    finished: dict[int, dict[int, History]] = defaultdict(dict)
    for node, (state, path) in enumerate(nodes):  # The list grows as it is walked.
        for outcome in outcomes[state].tolist():
            longer, successor = (*path, outcome), -1
            if mdp.terminated[outcome] or len(longer) == horizon:
                finished[len(longer)][len(edges)] = longer
            else:
                reached = int(mdp.next_state[outcome])
                successor = known.setdefault((reached, *sorted(longer)), len(nodes))
                if successor == len(nodes):
                    nodes.append((reached, longer))
            edges.append((node, outcome, successor))
        if len(nodes) > _MAX_HISTORIES:
            raise ValueError(f"There are over {_MAX_HISTORIES} histories. Use a shorter horizon.")
    return [state for state, _ in nodes], edges, finished


def _returns(scorer: Scorer, mdp: FiniteMDP, paths: Array) -> Array:
    """[N] learned returns of [N, T] paths."""
    scorer.begin(mdp.state[paths[:, 0]])
    returns = np.zeros(len(paths))
    for step, outcomes in enumerate(paths.T, 1):
        ends = mdp.terminated[outcomes].tolist() if step == paths.shape[1] else []
        endings = {row: scorer.ending(row, end, {SUCCESS_KEY: end}) for row, end in enumerate(ends)}
        native = mdp.reward[outcomes]
        returns += scorer.step(mdp.action[outcomes], mdp.next_state[outcomes], native, endings)[0]
    return returns
