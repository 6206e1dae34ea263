"""Choosing the few statistics that explain one attribute's labels.

An agent exploits any input that does not belong in the model, however well the model ranks
held-out clips. So a statistic enters only if it raises the posterior, which charges for it.
"""

from dataclasses import dataclass

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes.candidates import Candidates
from rba_gym.attributes.likelihood import PRIOR_PRECISION, Fits, fit_weights

Subset = tuple[int, ...]
FOLDS = 5
_MAX_STATISTICS = 16
_ADDITIONS, _REPLACEMENTS = 12, 4
_SEARCHED_LABELS = 2_000  # More add little to the choice. The weights still use every label.


@dataclass(frozen=True)
class Comparisons:
    """[N] positions of the stronger and weaker clips, and whether they tie. Ties come last."""

    stronger: Array
    weaker: Array
    tie: Array

    def __getitem__(self, rows: Array) -> "Comparisons":
        return Comparisons(self.stronger[rows], self.weaker[rows], self.tie[rows])


@dataclass(frozen=True)
class Ensemble:
    """M members over the same k statistics, most of them zero in any one member.

    Attributes:
        statistics: [k] indices into the candidates.
        weights: [M, k]
        shares: [M] each member's share of the vote.
        agreement: the share of held-out, decided labels that a fit without them gets right.
    """

    statistics: Array
    weights: Array
    shares: Array
    agreement: float
    mistake_rate: float


def select(candidates: Candidates, labels: Comparisons, rng: np.random.Generator) -> Ensemble:
    """Search once without each fold of the labels, and once with all; then refit each choice."""
    order = rng.permutation(len(labels.tie))
    order = order[np.argsort(labels.tie[order], kind="stable")]
    folds = np.argsort(order) % FOLDS
    searched = np.zeros(len(folds), bool)
    searched[order[:: -(-len(order) // _SEARCHED_LABELS)]] = True
    subsets, right = [], []
    for fold in range(FOLDS):
        training = labels[searched & (folds != fold)]
        if not training.tie.all():
            subsets.append(subset := _Search(candidates, training).best())
            weights = _fit(candidates, training, [subset]).weights[0]
            held_out = labels[(folds == fold) & ~labels.tie]
            lead = _leads(candidates, held_out, [subset])[0] @ weights
            right.append((np.sign(lead) + 1) / 2)
    overall = _Search(candidates, labels[searched]).best(subsets)
    subsets += [overall] * (FOLDS + 1 - len(subsets))
    fits = _fit(candidates, labels, subsets)
    posterior = fits.evidence - [candidates.cost(subset) for subset in subsets]
    shares = np.exp((posterior - posterior.max()) / 2)  # Tempered: the search is no sampler.
    shares[shares < 0.05] = 0.0
    statistics = np.unique(np.concatenate(subsets))
    weights = np.zeros((len(subsets), len(statistics)))
    for member, subset in enumerate(subsets):
        weights[member, np.searchsorted(statistics, subset)] = fits.weights[member, : len(subset)]
    answers = np.concatenate([[], *right])
    agreement = float(answers.mean()) if len(answers) else float("nan")
    mistake_rate = float(fits.guess_rate[-1] * (1 - labels.tie.mean()) / 2)
    return Ensemble(statistics, weights, shares / shares.sum(), agreement, mistake_rate)


def _leads(candidates: Candidates, labels: Comparisons, subsets: list[Subset]) -> Array:
    """[S, N, k] differences in each subset's statistics, padded with zeros."""
    size = max(1, *map(len, subsets))
    index = np.array([(*subset, *[-1] * (size - len(subset))) for subset in subsets])
    values = candidates.values[:, index] * (index >= 0)
    leads: Array = (values[labels.stronger] - values[labels.weaker]).transpose(1, 0, 2)
    return leads


def _fit(candidates: Candidates, labels: Comparisons, subsets: list[Subset]) -> Fits:
    return fit_weights(_leads(candidates, labels, subsets), int(labels.tie.sum()))


class _Search:
    """Hill climbing on the posterior, by adding, dropping or replacing one statistic."""

    def __init__(self, candidates: Candidates, labels: Comparisons) -> None:
        self._candidates, self._labels = candidates, labels
        self._leads = candidates.values[labels.stronger] - candidates.values[labels.weaker]
        self._squared_leads = self._leads**2
        self._posterior: dict[Subset, float] = {}

    def best(self, starts: list[Subset] | None = None) -> Subset:
        self._score(starts or [])
        self._score(self._extensions([()]) + self._dense_starts())
        expanded: set[Subset] = set()
        # The runner-up gets a turn too, which steps over most shallow local optima.
        while fresh := [s for s in self._ranked()[:2] if s not in expanded]:
            expanded.add(current := fresh[0])
            smaller = [current[:i] + current[i + 1 :] for i in range(len(current))]
            self._score(smaller + self._extensions([current, *smaller]))
        return self._ranked()[0]

    def _dense_starts(self) -> list[Subset]:
        """The most telling plain means together: alone, each may be too weak to be added."""
        means = np.flatnonzero(self._candidates.families == 0)
        leads = self._leads[~self._labels.tie][:, means]
        ridge = leads.T @ leads + 0.1 * len(leads) * np.eye(len(means))
        order = means[np.argsort(-np.abs(np.linalg.solve(ridge, leads.sum(axis=0))))].tolist()
        return [tuple(sorted(order[:size])) for size in (4, 6, 9, 12)]

    def _ranked(self) -> list[Subset]:
        return sorted(self._posterior, key=self._posterior.__getitem__, reverse=True)

    def _score(self, subsets: list[Subset]) -> None:
        new = [
            subset
            for subset in dict.fromkeys(subsets)
            if 0 < len(subset) <= _MAX_STATISTICS and subset not in self._posterior
        ]
        if new:
            fits = _fit(self._candidates, self._labels, new)
            for subset, evidence in zip(new, fits.evidence, strict=True):
                self._posterior[subset] = evidence - self._candidates.cost(subset)

    def _extensions(self, bases: list[Subset]) -> list[Subset]:
        """Each base plus each of the statistics that a score test finds most promising."""
        leads = _leads(self._candidates, self._labels, bases).astype(float)
        fits = fit_weights(leads, int(self._labels.tie.sum()))
        sets, labels, size = leads.shape
        weighted = leads.transpose(0, 2, 1) * fits.curvature[:, None]
        root = np.linalg.cholesky(weighted @ leads + PRIOR_PRECISION * np.eye(size))
        probes = np.concatenate([fits.slope[:, None], np.linalg.solve(root, weighted)], axis=1)
        seen = (probes.reshape(-1, labels).astype(np.float32) @ self._leads).reshape(
            sets, size + 1, -1
        )
        information = fits.curvature.astype(np.float32) @ self._squared_leads
        unexplained = information - np.einsum("skp,skp->sp", seen[:, 1:], seen[:, 1:])
        gains = seen[:, 0] ** 2 / (2 * np.maximum(unexplained, 1e-4 * information) + 0.01)
        extensions = []
        for number, (base, gain) in enumerate(zip(bases, gains, strict=True)):
            count = min(_REPLACEMENTS if number else _ADDITIONS, len(gain))
            # The test understates large gains, so it is trusted both with and without the costs.
            for merit in (2 * gain - self._candidates.costs, gain / (1 + self._candidates.costs)):
                for index in np.argpartition(-merit, count - 1)[:count].tolist():
                    extensions.append(tuple(sorted({*base, index})))
        return extensions
