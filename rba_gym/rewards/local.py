"""RBA-Local (Guan et al. 2023): a reward for a small step in one attribute away from an anchor."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes import networks
from rba_gym.attributes.model import AttributeModel
from rba_gym.attributes.networks import Layers
from rba_gym.attributes.targets import Targets
from rba_gym.data.clips import Clip, Clips
from rba_gym.data.labellers import small_changes
from rba_gym.data.labels import Labels
from rba_gym.rewards.changes import Changes
from rba_gym.rewards.network import NetworkReward, held_or_trained
from rba_gym.rewards.steps import SampledSteps, attribute_codes, labelled_pairs
from rba_gym.storage import under_prefix, with_prefix

_NAME = "local"
_HIDDEN, _MEMORY, _CODE = 128, 32, 16
_BATCH, _NEAR, _FAR, _STEPS, _RATE = 24, 2, 4, 3_000, 4e-3
_LONGEST, _ENCODED_STEPS = 24, 12
_DERIVED_CHANGES = 600


class LocalReward(NetworkReward):
    """r(step, attribute, direction, φ(anchor)). The encoder φ runs once, when the wrapper is made.

    With no anchor, it takes the labelled change that ended nearest to the wrapper's target. If
    the model does not hold this reward yet, it is trained on first use.

    Args:
        change: one attribute and "more" or "less", as in {"speed": "more"}.
    """

    def __init__(self, anchor: Clip | None = None, change: Mapping[str, str] | None = None) -> None:
        if (anchor is None) != (change is None):
            raise ValueError('Give an anchor and a change, such as {"speed": "more"}, or neither.')
        self.anchor, self.change = anchor, change

    def layers(self, model: AttributeModel) -> Layers:
        layers = held_or_trained(model, _NAME, fit_local)
        self._fixed = None
        if self.anchor and self.change is not None:
            way = layers["ways"][_direction(model, self.change)]
            self._fixed = np.append(way, _code_of(model, layers, self.anchor))
        return layers

    def conditions(self, model: AttributeModel, targets: Targets) -> Array:
        if self._fixed is not None:
            return np.tile(self._fixed, (len(targets.scores), 1))
        gaps = (self.network["destinations"] - targets.scores[:, None]) * ~targets.free[:, None]
        nearest: Array = self.network["conditions"][(gaps**2).sum(axis=2).argmin(axis=1)]
        return nearest


def fit_local(
    model: AttributeModel,
    clips: Clips | None = None,
    changes: Labels | None = None,
    seed: int = 0,
    *,
    language: bool = False,
) -> AttributeModel:
    """A copy of `model` that also holds the `local` reward.

    Args:
        clips: the corpus. By default, the sample of it that `fit` stored in the model.
        changes: labels of clips that differ by a small, noticeable step in that attribute and
            little in the others. Training then uses no strengths. By default, pairs that the
            model rates so.
        language: Local-L, which knows an attribute by the embedding of its description.
    """
    import torch

    rng = np.random.default_rng(seed)
    steps = SampledSteps.of(model, clips, _LONGEST, rng)
    known = _changes(model, steps, clips, changes, rng)
    negatives = known.negatives()
    codes = np.repeat(attribute_codes(model, language), 2, axis=0)
    signs = np.resize([1.0, -1.0], (len(codes), 1))
    ways = 2 * torch.tensor(np.hstack([codes * signs, codes, signs]), dtype=torch.float32)
    anchors = torch.stack(list(map(_evenly, steps.inputs, steps.weights.count_nonzero(dim=1))))

    def conditions(layers: Layers, rows: Any) -> Any:
        encoded = _encode(layers, anchors[known.anchors[rows]])
        return torch.cat([ways[known.directions[rows]], encoded], dim=1)

    def loss(layers: Layers) -> Any:
        rows = rng.integers(len(known.anchors), size=_BATCH)
        near = [rng.choice(negatives[row], _NEAR) for row in rows]
        far = rng.integers(len(anchors), size=(_BATCH, _FAR))
        compared = np.column_stack([known.changed[rows], near, far])
        returns = steps.returns(layers, compared, conditions(layers, rows)[:, None])
        return torch.nn.functional.softplus(returns[:, 1:] - returns[:, :1]).mean()

    sizes = (steps.width, ways.shape[1] + _CODE, _HIDDEN, 1)
    start = {"target": rng.normal(0, 0.2, sizes[1:3]), **_starting_encoder(steps.width, rng)}
    layers = networks.train_network(
        "Learning local changes", sizes, loss, _STEPS, _RATE, rng, start
    )
    stored = conditions({k: torch.from_numpy(v) for k, v in layers.items()}, slice(None)).numpy()
    # A direction matters only through the first layer, so a long embedding need not be kept.
    count, kept = ways.shape[1], np.eye(len(ways), dtype=np.float32)
    layers["target"] = np.vstack(
        [ways.numpy() @ layers["target"][:count], layers["target"][count:]]
    )
    layers |= {
        "ways": kept,
        "conditions": np.hstack([kept[known.directions], stored[:, count:]]),
        "destinations": steps.scores[known.changed].astype(np.float32),
        "mean": steps.mean,
        "spread": steps.spread,
    }
    return replace(
        model, extras={**model.extras, **with_prefix(_NAME, steps.on_rows(model, layers))}
    )


def _changes(
    model: AttributeModel,
    steps: SampledSteps,
    clips: Clips | None,
    labels: Labels | None,
    rng: np.random.Generator,
) -> Changes:
    if labels is None:
        return Changes.of(*small_changes(steps.scores, _DERIVED_CHANGES, rng).T)
    decided = Labels(tuple(label for label in labels if label.stronger != "tie"))
    if clips is None or set(decided.attributes) != set(model.attributes):
        raise ValueError(f"Give the clips, and changes in each of {model.attributes} and no other.")
    pairs, first_wins = labelled_pairs(clips, decided)
    stronger, weaker = np.where(first_wins[:, None], pairs, pairs[:, ::-1]).T
    return Changes.of(stronger, weaker, np.array([model.attributes.index(x[0]) for x in decided]))


def _direction(model: AttributeModel, change: Mapping[str, str]) -> int:
    allowed = [{name: way} for name in model.attributes for way in ("more", "less")]
    if dict(change) not in allowed:
        raise ValueError(f"The change {change} must be one of {allowed}.")
    return allowed.index(dict(change))


def _starting_encoder(inputs: int, rng: np.random.Generator) -> Layers:
    shapes = {"input": (inputs,), "memory": (_MEMORY,)}
    weights = {
        f"encoder/{side}/{name}": rng.normal(0, shape[0] ** -0.5, (4 * _MEMORY, *shape))
        for side in ("forward", "backward")
        for name, shape in shapes.items()
    }
    return {**weights, "encoder/out": rng.normal(0, _MEMORY**-0.5, (2 * _MEMORY, _CODE))}


def _encode(layers: Layers, anchors: Any) -> Any:
    """[N, code] φ of [N, S, D] steps: a bidirectional LSTM, averaged over time."""
    import torch

    weights: list[Any] = list(under_prefix("encoder", layers).values())
    blank = [torch.zeros(2, len(anchors), _MEMORY)] * 2
    outputs, *_ = torch.lstm(anchors, blank, weights[:-1], False, 1, 0.0, True, True, True)
    return 4 * outputs.mean(dim=1) @ weights[-1]


def _evenly(steps: Any, count: Any) -> Any:
    return steps[np.linspace(0, int(count) - 1, _ENCODED_STEPS).round().astype(int)]


def _code_of(model: AttributeModel, layers: Layers, anchor: Clip) -> Array:
    import torch

    model.scores(anchor)  # Refuses a clip from another space.
    inputs = model.inputs.of(anchor)[:, : len(layers["mean"])]
    steps = _evenly((inputs - layers["mean"]) / layers["spread"], len(anchor))
    encoder = {k: torch.tensor(v) for k, v in layers.items() if k.startswith("encoder/")}
    return np.asarray(_encode(encoder, torch.tensor(steps[None], dtype=torch.float32))[0])
