"""A sample of the corpus that travels with the model, for rewards with a second training stage."""

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes.inputs import Inputs
from rba_gym.attributes.networks import standardise
from rba_gym.data.clips import Clips
from rba_gym.storage import with_prefix

SAMPLE = "sample"
_MAX_CLIPS = 400


def sample_steps(
    inputs: Inputs,
    clips: Clips,
    scores: Array,
    rng: np.random.Generator,
    values: int = 500_000,
    keep_all: bool = False,
) -> dict[str, Array]:
    """About `values` numbers from evenly spaced steps of N random clips, as a model's extras.

    With `keep_all`, those are all the clips in their order.

    Returns:
        steps: [N, S, D] standardised inputs, without the action's change and the constant.
        weights: [N, S] how many steps of the clip each stands for; 0 on padding.
        scores: [N, A]
        mean, spread: [D]
    """
    width = inputs.blocks[2].stop
    chosen = rng.permutation(len(clips))[: max(_MAX_CLIPS, values // (50 * width))]
    chosen = np.arange(len(clips)) if keep_all else chosen
    size = min(max(1, values // (len(chosen) * width)), max(map(len, clips)))
    steps, weights = np.zeros((len(chosen), size, width)), np.zeros((len(chosen), size), np.float32)
    for row, clip in enumerate(clips[chosen]):
        count = min(size, len(clip))
        places = ((np.arange(count) + rng.random()) * len(clip) / count).astype(int)
        steps[row, :count], weights[row, :count] = (
            inputs.of(clip)[places, :width],
            len(clip) / count,
        )
    steps[weights > 0], mean, spread = standardise(steps[weights > 0])
    arrays = {"steps": steps.astype(np.float16), "weights": weights, "scores": scores[chosen]}
    return with_prefix(SAMPLE, {**arrays, "mean": mean, "spread": spread})
