"""Image observations, read as the places of a few learned keypoints.

The encoder is pre-trained on the unlabelled corpus as a spatial autoencoder (Finn et al. 2016):
a decoder has to redraw each frame from the keypoints alone. Places and their changes are what
attributes are simple functions of, which a free-form code would not give.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rba_gym.arrays import Array
from rba_gym.attributes.networks import minimise, trainable
from rba_gym.data.clips import Clip, Clips
from rba_gym.data.layout import Field, Layout
from rba_gym.storage import under_prefix, with_prefix

_KEYPOINTS, _CHANNELS, _LARGEST_SIDE = 8, 16, 64
_FRAMES, _BATCH, _STEPS, _RATE, _CHUNK = 6_000, 32, 1_500, 5e-3, 128


@dataclass(frozen=True)
class EncodedLayout(Layout):
    """A layout whose image fields flatten to x, y and brightness for each keypoint.

    Attributes:
        encoders: each image field's arrays, under "<field number>/<name>".
    """

    encoders: dict[str, Array] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def width(self) -> int:
        return sum(3 * _KEYPOINTS if f.is_image else f.width for f in self.fields)

    def column_names(self, root: str) -> list[str]:
        def names(part: Field) -> list[str]:
            if not part.is_image:
                return part.column_names(root)
            stem = replace(part, shape=()).column_names(root)[0]
            return [f"{stem}.point{k}.{x}" for x in ("x", "y", "level") for k in range(_KEYPOINTS)]

        return [name for part in self.fields for name in names(part)]

    def flatten(self, batch: Any, rows: int) -> Array:
        def columns(number: int, part: Field) -> Array:
            if not part.is_image:
                return part.flatten(part.pick(batch), rows)
            images = np.asarray(part.pick(batch)).reshape(rows, *part.shape)
            layers = under_prefix(str(number), self.encoders)
            chunks = (_prepared(part, images[i : i + _CHUNK]) for i in range(0, rows, _CHUNK))
            return np.vstack([_keypoints(layers, chunk) for chunk in chunks])

        return np.hstack([columns(*pair) for pair in enumerate(self.fields)])

    def as_vectors(self, clips: Clips) -> Clips:
        """The clips with their observations flattened, so that each is encoded only once."""

        def flat(clip: Clip) -> Clip:
            return replace(clip, observations=self.flatten(clip.observations, len(clip) + 1))

        plain = Layout((Field((), (self.width,), "float32"),))
        return Clips(map(flat, clips), plain, clips.action_layout)


def pretrain_encoders(clips: Clips, rng: np.random.Generator) -> EncodedLayout:
    layout, encoders = clips.observation_layout, dict[str, Array]()
    share = _FRAMES / sum(map(len, clips))
    for number, part in enumerate(layout.fields):
        if part.is_image:
            kept = (part.pick(c.observations)[rng.random(len(c) + 1) < share] for c in clips)
            frames = np.concatenate([_prepared(part, images) for images in kept if len(images)])
            encoders |= with_prefix(str(number), _pretrained(frames, rng))
    return EncodedLayout(layout.fields, encoders)


def _prepared(part: Field, images: Array) -> Array:
    """[N, height, width, channels] in [0, 1], averaged down to at most 64 pixels a side."""
    images = part.channels_last(images)
    count, height, width, channels = images.shape
    down, across = -(-height // _LARGEST_SIDE), -(-width // _LARGEST_SIDE)
    height, width = height // down // 2 * 2, width // across // 2 * 2
    blocks = images[:, : height * down, : width * across]
    blocks = blocks.reshape(count, height, down, width, across, channels)
    return np.asarray(blocks.mean(axis=(2, 4), dtype=np.float32) / 255)


def _keypoints(layers: dict[str, Any], frames: Any) -> Any:
    """[N, 3K] for [N, H, W, C] frames, as arrays or as tensors."""
    hidden = _convolved((frames - layers["mean"]) * layers["gain"], layers["w0"], 2) + layers["b0"]
    hidden = (_convolved(hidden.clip(0), layers["w1"], 1) + layers["b1"]).clip(0)
    logits = (hidden @ layers["w2"]).reshape(len(frames), -1, _KEYPOINTS)
    if isinstance(logits, np.ndarray):
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        weights, join = weights / weights.sum(axis=1, keepdims=True), np.hstack
    else:
        import torch

        weights, join = logits.softmax(1), torch.hstack  # type: ignore[assignment]
    places = (layers["grid"] @ weights).reshape(len(frames), -1)
    return join([places, (weights * logits).sum(1) / 10])


def _convolved(images: Any, kernel: Any, stride: int) -> Any:
    """[N, H / stride, W / stride, out] for an [out, in, size, size] kernel."""
    if not isinstance(images, np.ndarray):
        import torch

        maps = torch.conv2d(images.permute(0, 3, 1, 2), kernel, None, stride, 1)
        return maps.permute(0, 2, 3, 1)
    padded = np.zeros(np.add(images.shape, (0, 2, 2, 0)), np.float32)
    padded[:, 1:-1, 1:-1] = images
    windows = sliding_window_view(padded, kernel.shape[2:], (1, 2))[:, ::stride, ::stride]
    return np.tensordot(windows.transpose(0, 1, 2, 4, 5, 3), kernel.transpose(2, 3, 1, 0), 3)


def _pretrained(frames: Array, rng: np.random.Generator) -> dict[str, Array]:
    import torch

    def drawn(*shape: int) -> Array:
        return rng.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape)

    _, height, width, channels = frames.shape
    device = "cuda" if torch.cuda.is_available() else "cpu"
    down, across = np.linspace(-1, 1, height // 2), np.linspace(-1, 1, width // 2)
    mean = frames.mean(axis=0)
    fixed = {
        "mean": mean,
        "gain": np.array(1 / ((frames - mean).std() + 1e-6)),
        "grid": np.reshape(np.meshgrid(across, down), (2, -1)),
    }
    encoder = {"w0": drawn(_CHANNELS, channels, 4, 4), "b0": np.zeros(_CHANNELS)}
    encoder |= {"w1": drawn(_CHANNELS, _CHANNELS, 3, 3), "b1": np.zeros(_CHANNELS)}
    encoder["w2"] = drawn(_KEYPOINTS, _CHANNELS).T
    decoder = {
        "size": np.full((2, _KEYPOINTS, 1), np.log(5.0)),
        "paint": drawn(_KEYPOINTS, channels) / 10,
    }
    decoder["backdrop"] = np.zeros((height // 2, width // 2, channels))
    learned = trainable(encoder | decoder, device)
    layers = learned | {k: v.detach() for k, v in trainable(fixed, device).items()}
    data, (xs, ys) = torch.from_numpy(frames).to(device), layers["grid"].view(2, height // 2, -1)

    def loss() -> Any:
        batch = data[rng.integers(len(data), size=_BATCH)]
        x, y, level = _keypoints(layers, batch).view(_BATCH, 3, _KEYPOINTS, 1).unbind(1)
        wide, tall = layers["size"].exp()
        down_blobs = (-(((ys[:, 0] - y) * tall) ** 2)).exp() * level
        across_blobs = (-(((xs[0] - x) * wide) ** 2)).exp()
        painted = torch.einsum("nkh,nkw,kc->nhwc", down_blobs, across_blobs, 10 * layers["paint"])
        wanted = (batch - layers["mean"]) * layers["gain"]
        halved = wanted.view(_BATCH, height // 2, 2, -1, 2, channels).mean((2, 4))
        return torch.nn.functional.mse_loss(painted + layers["backdrop"], halved)

    minimise("Learning to see", learned.values(), loss, _STEPS, _RATE)
    return {name: layers[name].detach().cpu().numpy() for name in (*fixed, *encoder)}
