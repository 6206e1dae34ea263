"""What windows show about the episodes that they were cut from."""

import numpy as np

from rba_gym.arrays import Array
from rba_gym.data.clips import Clips

_EPISODE_SHARE = 0.3
_FEWEST_EPISODES = 10
_STANDARD_ERRORS = 3.0


def hindsight_goals(clips: Clips, scores: Array) -> Array:
    """[len(clips), A] the target that each clip demonstrates, given its [len(clips), A] scores.

    A window demonstrates its whole episode's mean: the slow start of a fast run shows how to run
    fast. But where episodes are alike and only their windows differ, it demonstrates its own.
    """
    episode = _episode_numbers(clips)
    means = _means(episode, scores, np.array([len(clip) for clip in clips]))[episode]
    return means if (means.var(axis=0) > _EPISODE_SHARE * scores.var(axis=0)).any() else scores


def fit_settling(clips: Clips, scores: Array) -> Array:
    """[2, A] the intercept and slope of an episode's lift, as a line in its mean score.

    The lift is how far its second half lies above that mean: a run from a standing start has to
    cruise faster than it averages. It is 0 for an attribute where the corpus does not show one.
    """
    settling = np.zeros((2, scores.shape[1]))
    episode, steps = _episode_numbers(clips), np.array([len(clip) for clip in clips])
    late = np.array([bool(c.ending and 2 * c.start + len(c) > c.ending.steps) for c in clips])
    both_halves = (np.bincount(episode, late) > 0) & (np.bincount(episode, ~late) > 0)
    if both_halves.sum() < _FEWEST_EPISODES:
        return settling
    means = _means(episode, scores, steps)[both_halves]
    lifts = _means(episode, scores, steps * late)[both_halves] - means
    for column, (mean, lift) in enumerate(zip(means.T, lifts.T, strict=True)):
        design = np.column_stack([np.ones(len(mean)), mean])
        line = np.linalg.lstsq(design, lift)[0]
        if np.linalg.norm(design @ line) > _STANDARD_ERRORS * np.std(lift - design @ line):
            settling[:, column] = line
    return settling


def _episode_numbers(clips: Clips) -> Array:
    return np.unique([clip.episode or clip.id for clip in clips], return_inverse=True)[1]


def _means(episode: Array, scores: Array, weights: Array) -> Array:
    """[episodes, A]"""
    totals = np.column_stack([np.bincount(episode, weights * column) for column in scores.T])
    means: Array = totals / np.maximum(np.bincount(episode, weights), 1)[:, None]
    return means
