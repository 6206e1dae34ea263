"""Bradley-Terry with ties (Rao and Kupper 1967) and with answers given at random.

With a lead Δ = w·(first clip's statistics − second's) and a tie threshold θ,

    P(first is stronger) = σ(Δ − θ)
    P(tie)               = (exp(2θ) − 1) · σ(Δ − θ) · σ(−Δ − θ)

A share of the answers, which is estimated too, is a guess: a tie as often as any answer is, and
otherwise either clip. So one wrong label costs a bounded amount, and cannot pull an irrelevant
input into the model.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from rba_gym.arrays import Array

PRIOR_PRECISION = 1 / 20**2  # On statistics of unit spread: careful labels can be very sharp.
_ITERATIONS, _FIRST_ITERATIONS = 14, 3
_FIRST_GUESS_RATE = 0.15  # From a low one, wrong labels blur the fit and pass as close calls.


@dataclass(frozen=True)
class Fits:
    """S separate fits to the same N labels, each with k statistics.

    Attributes:
        weights: [S, k]
        evidence: [S] the log marginal likelihood, by Laplace's approximation.
        guess_rate: [S] the share of answers that look like guesses.
        slope: [S, N] the derivative of the log likelihood in each label's lead.
        curvature: [S, N] minus its second derivative, with the guesses held fixed.
    """

    weights: Array
    evidence: Array
    guess_rate: Array
    slope: Array
    curvature: Array


def fit_weights(leads: Array, ties: int) -> Fits:
    """Maximise the posterior by Newton steps inside expectation-maximisation.

    Args:
        leads: [S, N, k] the stronger clip's statistics minus the weaker's. Unused columns are 0.
        ties: how many of the labels, which come last, are ties.
    """
    sets, labels, size = leads.shape
    decided = labels - ties
    # A tie is two logistic observations, one each way. The last parameter is θ.
    design = np.full((sets, labels + ties, size + 1), -1.0 if ties else 0.0)
    design[:, :labels, :size], design[:, labels:, :size] = leads, -leads[:, decided:]
    transposed = np.ascontiguousarray(design.transpose(0, 2, 1))
    parameters = np.zeros((sets, size + 1, 1))
    parameters[:, -1] = threshold = np.full((sets, 1), 0.05 + 2 * ties / labels)
    guess_rate = np.full((sets, 1), _FIRST_GUESS_RATE)
    guessed = np.repeat([decided / labels / 2, ties / labels], [decided, ties])
    for iteration in range(_ITERATIONS + 1):
        wins = expit((design @ parameters)[..., 0])
        honest = (1 - guess_rate) * wins[:, :labels]
        honest[:, decided:] *= wins[:, labels:] * np.expm1(2 * threshold)
        likelihood = honest + guess_rate * guessed
        trust = honest / likelihood
        row_trust = np.concatenate([trust, trust[:, decided:]], axis=1)
        slope = row_trust * (1 - wins)
        curvature = slope * wins
        gradient = transposed @ slope[..., None] - PRIOR_PRECISION * parameters
        hessian = (transposed * curvature[:, None]) @ design + PRIOR_PRECISION * np.eye(size + 1)
        trusted_ties = trust[:, decided:].sum(axis=1, keepdims=True)
        gradient[:, -1] -= trusted_ties * 2 / np.expm1(-2 * threshold)
        hessian[:, -1, -1:] += trusted_ties / np.sinh(threshold) ** 2
        if iteration == _ITERATIONS:
            break
        step = np.linalg.solve(hessian, gradient)
        # Newton's quadratic is poor far from the current point, so no step more than doubles it.
        reach = 3 + np.abs(parameters).max(axis=1, keepdims=True)
        parameters += step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / reach)
        parameters[:, -1] = threshold = np.clip(parameters[:, -1], threshold / 4, 100)
        if iteration >= _FIRST_ITERATIONS:  # Until the weights have grown, all look like guesses.
            guess_rate = (0.2 + (1 - trust).sum(axis=1, keepdims=True)) / (labels + 5)
    evidence = (
        np.log(likelihood).sum(axis=1)
        - PRIOR_PRECISION / 2 * (parameters**2).sum(axis=(1, 2))
        - np.linalg.slogdet(hessian / PRIOR_PRECISION)[1] / 2
    )
    slope[:, decided:labels] -= slope[:, labels:]
    curvature[:, decided:labels] += curvature[:, labels:]
    return Fits(
        parameters[:, :size, 0],
        evidence,
        guess_rate[:, 0],
        slope[:, :labels],
        curvature[:, :labels],
    )
