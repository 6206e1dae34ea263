"""Where the model has evidence: what the corpus does next, given a state and a target.

Comparisons say how to rank behaviour like the corpus's, and nothing about any other. The guide
is a regression from (observation, the clip's own scores) to the action, or to the change in
observation if the clips have no actions. A step far from its prediction is a surprise.
"""

from typing import Any

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes import networks
from rba_gym.attributes.inputs import Inputs
from rba_gym.attributes.networks import BoundNetwork, Layers
from rba_gym.data.clips import Clips

import os
_HIDDEN, _BATCH, _STEPS, _RATE = 64, 256, int(os.environ.get("GS", 2_000)), 1e-2
_MAX_VALUES = 8_000_000
_VARIANCE_FLOOR = float(os.environ.get("VF", 0.05))  # Keeps a noiseless script from demanding its own exact actions.


def fit_guide(inputs: Inputs, clips: Clips, scores: Array, rng: np.random.Generator) -> Layers:
    """Fit on clips with [len(clips), A] scores. The result is for `Surprise`."""
    import torch

    _, old, action, _ = inputs.blocks
    predicted = action if inputs.actions else old  # Among the inputs, `old` holds the change.
    stride = -(-sum(map(len, clips)) * inputs.width // _MAX_VALUES)
    kept = [slice(rng.integers(min(stride, len(clip))), None, stride) for clip in clips]
    rows = [inputs.rows(clip)[part].copy() for clip, part in zip(clips, kept, strict=True)]
    goals = np.repeat(scores, [len(part) for part in rows], axis=0)
    steps = np.vstack(rows)
    reader = inputs.for_rows(np.eye(inputs.width, predicted.stop - predicted.start, -predicted.start))
    states, state_mean, state_spread = networks.standardise(steps[:, old])
    outcomes, outcome_mean, outcome_spread = networks.standardise(steps @ reader)
    x, y = torch.from_numpy(states), torch.from_numpy(outcomes)
    free = networks.random_free(rng, *goals.shape)
    encoded = torch.from_numpy(networks.encode_targets(goals, free).astype(np.float32))

    def errors(layers: Layers, batch: Any) -> Any:
        bias = networks.target_bias(layers, encoded[batch])
        return networks.forward(layers, x[batch], bias, torch.relu) - y[batch]

    def loss(layers: Layers) -> Any:
        return errors(layers, torch.from_numpy(rng.integers(len(x), size=_BATCH))).abs().mean()

    sizes = (x.shape[1], scores.shape[1], _HIDDEN, y.shape[1])
    layers = networks.train_network("Learning the guide", sizes, loss, _STEPS, _RATE, rng)
    trained = {name: torch.from_numpy(array) for name, array in layers.items()}
    variance = errors(trained, slice(None)).square().mean(dim=0).numpy() + _VARIANCE_FLOOR
    varied = np.isfinite(outcome_spread)
    unit = varied / np.sqrt(variance * max(varied.sum(), 1))
    layers = networks.absorb_standardising(layers, state_mean, state_spread)
    first = np.zeros((inputs.width, _HIDDEN))
    first[old] = layers["w0"]
    return {
        **layers,
        "w0": first,
        "w2": layers["w2"] * unit,
        "b2": (layers["b2"] + outcome_mean / outcome_spread) * unit,
        "reader": reader * unit / outcome_spread,
    }


class Surprise:
    """The guide's squared error for a batch of targets: about 1 on a typical corpus step."""

    def __init__(self, guide: Layers, goals: Array, free: Array) -> None:
        self._predict = BoundNetwork(guide, networks.encode_targets(goals, free))
        self._reader = guide["reader"]

    def __call__(self, rows: Array) -> Array:
        """[B] for [B, width] rows."""
        errors = self._predict(rows) - rows.dot(self._reader)
        surprise: Array = np.vecdot(errors, errors)
        return surprise
