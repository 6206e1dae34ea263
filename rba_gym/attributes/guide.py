"""Where the model has evidence: what the corpus does next, given a state and a target.

Comparisons say how to rank behaviour like the corpus's, and nothing about any other. The guide
is a regression from (observation, the clip's own scores) to the action, or to the change in
observation if the clips have no actions. Its squared error on a step is that step's *surprise*.
For whole episodes it also predicts the *phase*: how far through its episode an observation is.
"""

from typing import Any

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes import networks
from rba_gym.attributes.hindsight import hindsight_goals
from rba_gym.attributes.inputs import Inputs
from rba_gym.attributes.networks import Layers
from rba_gym.data.clips import Clip, Clips

_HIDDEN, _BATCH, _STEPS, _RATE = 64, 256, 2_000, 1e-2
_MAX_VALUES = 8_000_000
_PHASE_SCALE = 3.0  # Brings the phase to about the unit spread of the other outputs.
_VARIANCE_FLOOR = 0.05  # Keeps a noiseless script from demanding its own exact actions.


def fit_guide(
    inputs: Inputs, clips: Clips, scores: Array, episodic: bool, rng: np.random.Generator
) -> Layers:
    """Fit on clips with [len(clips), A] scores.

    The network reads a row's observation. Its outputs are the errors, whose squares add up to
    the surprise, and then the phase.
    """
    import torch

    _, old, action, _ = inputs.blocks
    predicted = action if inputs.actions else old  # Among the inputs, `old` holds the change.
    reader = inputs.for_rows(
        np.eye(inputs.width, predicted.stop - predicted.start, -predicted.start)
    )
    stride = -(-sum(map(len, clips)) * inputs.width // _MAX_VALUES)
    kept = [np.arange(rng.integers(min(stride, len(clip))), len(clip), stride) for clip in clips]
    steps = np.vstack([inputs.rows(clip)[part] for clip, part in zip(clips, kept, strict=True)])
    phases = np.concatenate([_phases(clip)[part] for clip, part in zip(clips, kept, strict=True)])
    goals = np.repeat(hindsight_goals(clips, scores), [len(part) for part in kept], axis=0)
    states, state_mean, state_spread = networks.standardise(steps[:, old])
    outcomes, mean, spread = networks.standardise(steps @ reader)
    x, y, encoded = (
        torch.tensor(array, dtype=torch.float32)
        for array in (
            states,
            np.column_stack([outcomes, _PHASE_SCALE * (phases - 0.5)]),
            networks.encode_targets(goals, networks.random_free(rng, *goals.shape)),
        )
    )
    counted = torch.tensor([1.0] * len(mean) + [float(episodic)]) / _BATCH
    start = networks.starting_layers((x.shape[1], encoded.shape[1], _HIDDEN, y.shape[1]), rng)
    trained = {name: tensor.detach() for name, tensor in networks.trainable(start).items()}
    batches = iter(torch.from_numpy(rng.integers(len(x), size=(_STEPS, _BATCH))))

    def slopes() -> Any:  # Of the absolute error, which keeps a policy's sharp switches sharp.
        batch = next(batches)
        states, goals, outcomes = (part.index_select(0, batch) for part in (x, encoded, y))
        by_name = networks.absolute_error_slopes(trained, states, goals, outcomes, counted)
        return [by_name[name] for name in trained]

    networks.descend("Learning the guide", trained.values(), slopes, _STEPS, _RATE)
    layers = {name: tensor.numpy() for name, tensor in trained.items()}
    variance = (networks.forward(trained, x, encoded) - y).square().mean(dim=0).numpy()[:-1]
    unit = _error_units(inputs, variance, spread)
    layers = networks.absorb_standardising(layers, state_mean, state_spread)
    shortcut = np.pad(-reader * unit / spread, ((0, 0), (0, 1)))
    shortcut[-1] += np.append(mean / spread * unit, 0.5)
    return {**layers, "w2": layers["w2"] * np.append(unit, 1 / _PHASE_SCALE), "shortcut": shortcut}


def _phases(clip: Clip) -> Array:
    length = clip.ending.steps if clip.ending else len(clip)
    return (clip.start + np.arange(len(clip))) / max(length - 1, 1)


def _error_units(inputs: Inputs, variance: Array, spread: Array) -> Array:
    """[P] factors that make standardised errors' squares add up to at most about 1."""
    varied = np.isfinite(spread)
    floor = np.full(len(varied), _VARIANCE_FLOOR)
    if inputs.actions and varied.any():
        # An action that the corpus barely uses must not outweigh those that do the task.
        used = np.where(varied, spread, 0.0) / inputs.actions.ranges
        floor[varied] *= np.maximum(1.0, np.mean(used**2) / used[varied] ** 2)
    units: Array = varied / np.sqrt((variance + floor) * max(varied.sum(), 1))
    return units
