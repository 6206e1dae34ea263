"""A sample of the corpus that travels with the model, for rewards with a second training stage."""

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes.inputs import Inputs
from rba_gym.attributes.networks import standardise
from rba_gym.data.clips import Clips
from rba_gym.storage import with_prefix

SAMPLE = "sample"
_MAX_CLIPS, _VALUES = 400, 500_000


def sample_steps(
    inputs: Inputs, clips: Clips, scores: Array, rng: np.random.Generator
) -> dict[str, Array]:
    """`spaced_steps` of some random clips, as a model's extras."""
    count = max(_MAX_CLIPS, _VALUES // (50 * inputs.blocks.action.stop))
    chosen = rng.permutation(len(clips))[:count]
    return with_prefix(SAMPLE, spaced_steps(inputs, clips[chosen], scores[chosen], _VALUES, rng))


def spaced_steps(
    inputs: Inputs, clips: Clips, scores: Array, values: int, rng: np.random.Generator
) -> dict[str, Array]:
    """About `values` numbers from evenly spaced steps of N clips.

    Returns:
        steps: [N, S, D] standardised inputs, without the action's change and the constant.
        weights: [N, S] how many steps of the clip each stands for; 0 on padding.
        scores: [N, A]
        mean, spread: [D]
    """
    width = inputs.blocks.action.stop
    size = min(max(1, values // (len(clips) * width)), max(map(len, clips)))
    steps, weights = np.zeros((len(clips), size, width)), np.zeros((len(clips), size), np.float32)
    for row, clip in enumerate(clips):
        count = min(size, len(clip))
        places = ((np.arange(count) + rng.random()) * len(clip) / count).astype(int)
        steps[row, :count], weights[row, :count] = (
            inputs.of(clip)[places, :width],
            len(clip) / count,
        )
    steps[weights > 0], mean, spread = standardise(steps[weights > 0])
    arrays = {"steps": steps.astype(np.float16), "weights": weights, "scores": scores}
    return {**arrays, "mean": mean, "spread": spread}
