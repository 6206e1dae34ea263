"""Small networks on a step and a target: trained with torch, run without it."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from rba_gym.arrays import Array
from rba_gym.attributes.kernels import run_network
from rba_gym.progress import progress_bar

Layers = dict[str, Any]
"""w0, b0, w1, w2, and `target`: the first layer's weights on the encoded target."""
_ADAM: Any = dict(
    beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False, fused=True
)


def encode_targets(values: Array, free: Array) -> Array:
    """[N, 2A] network inputs for [N, A] values near [0, 1], of which `free` are left open."""
    return np.concatenate([np.where(free, 0.0, 4 * values - 2), free], axis=1)


def random_free(rng: np.random.Generator, rows: int, attributes: int) -> Array:
    """[rows, A] attributes to leave open in training: mostly none, and never all."""
    free = rng.random((rows, attributes)) < 0.2
    free[free.all(axis=1)] = False
    return free


def target_bias(layers: Layers, encoded: Any) -> Any:
    """[N, H] what the targets add to the first layer. It changes only when they do."""
    return encoded @ layers["target"] + layers["b0"]


def forward(layers: Layers, inputs: Any, encoded: Any) -> Any:
    """[N, outputs] for [N, D] tensors or arrays. `kernels.run_network` is its compiled twin."""
    return _hidden_units(layers, inputs, encoded)[1] @ layers["w2"]


def absolute_error_slopes(
    layers: Layers, inputs: Any, encoded: Any, wanted: Any, weights: Any
) -> Layers:
    """The gradient of `(|forward − wanted| @ weights).sum()`, for [N, P] and [P] tensors.

    Written out, since on a network this small autograd's bookkeeping is a third of the time.
    """
    lower, upper = _hidden_units(layers, inputs, encoded)
    at_outputs = (upper @ layers["w2"]).sub_(wanted).sign_().mul_(weights)
    at_upper = (at_outputs @ layers["w2"].T).mul_(upper.sign())
    at_lower = (at_upper @ layers["w1"].T).mul_(lower.sign())
    return {
        "target": encoded.T @ at_lower,
        "w0": inputs.T @ at_lower,
        "b0": at_lower.sum(dim=0),
        "w1": lower.T @ at_upper,
        "w2": upper.T @ at_outputs,
    }


def _hidden_units(layers: Layers, inputs: Any, encoded: Any) -> tuple[Any, Any]:
    lower = _rectified(inputs @ layers["w0"] + target_bias(layers, encoded))
    return lower, _rectified(lower @ layers["w1"])


def _rectified(values: Any) -> Any:
    return np.maximum(values, 0, out=values) if isinstance(values, np.ndarray) else values.relu_()


class BoundNetwork:
    """A network on the columns of a row from `first` on, for a batch of `rows` environments.

    `layers["shortcut"]` holds [width, outputs] weights from the row straight to the outputs.
    """

    def __init__(self, layers: Layers, first: int, rows: int) -> None:
        self._layers, self._first = layers, first
        self._hidden = np.vstack([layers["w0"], layers["w1"]]).astype(np.float32, order="C")
        self._last = np.vstack([layers["w2"], layers["shortcut"]]).T.astype(float, order="C")
        self._shape = rows, len(self._last)

    def aim(self, goals: Array, free: Array) -> None:
        """Set the [rows, A] target scores."""
        self.condition(encode_targets(goals, free))

    def condition(self, encoded: Array) -> None:
        self._bias = target_bias(self._layers, encoded).astype(np.float32)

    def __call__(self, rows: Array) -> Array:
        outputs = np.empty(self._shape)
        run_network(rows, self._first, self._bias, self._hidden, self._last, outputs)
        return outputs


def starting_layers(sizes: tuple[int, int, int, int], rng: np.random.Generator) -> Layers:
    """Random layers, for (inputs, numbers in the encoded target, hidden units, outputs)."""
    inputs, encoded, hidden, outputs = sizes
    # Drawn with NumPy, which leaves the random stream of the user's own torch run untouched.
    start = {"target": rng.normal(0, (inputs + encoded / 2) ** -0.5, (encoded, hidden))}
    for i, (fan_in, fan_out) in enumerate(pairwise((inputs, hidden, hidden, outputs))):
        start[f"w{i}"] = rng.normal(0, (0.1 if i == 2 else 1) / fan_in**0.5, (fan_in, fan_out))
    return {**start, "b0": rng.normal(0, 0.3, hidden)}


def trainable(arrays: Layers, device: str = "cpu") -> Layers:
    import torch

    return {  # Copied into C order, since fused Adam pairs entries by their place in memory.
        k: torch.tensor(v.copy(), dtype=torch.float32, device=device, requires_grad=True)
        for k, v in arrays.items()
    }


def train_network(
    description: str,
    sizes: tuple[int, int, int, int],
    batch_loss: Callable[[Layers], Any],
    steps: int,
    rate: float,
    rng: np.random.Generator,
    beside: Layers | None = None,
) -> Layers:
    """Minimise `batch_loss` over a new network and any arrays `beside` it."""
    layers = trainable(starting_layers(sizes, rng) | dict(beside or {}))
    minimise(description, layers.values(), lambda: batch_loss(layers), steps, rate)
    return {name: tensor.detach().numpy() for name, tensor in layers.items()}


def minimise(
    description: str, parameters: Iterable[Any], loss: Callable[[], Any], steps: int, rate: float
) -> None:
    """`descend` a loss, by autograd."""
    import torch

    tensors = list(parameters)

    @torch.enable_grad()
    def slopes() -> Iterable[Any]:
        return torch.autograd.grad(loss(), tensors, allow_unused=True)

    descend(description, tensors, slopes, steps, rate)


def descend(
    description: str,
    parameters: Iterable[Any],
    slopes: Callable[[], Iterable[Any]],
    steps: int,
    rate: float,
) -> None:
    """Adam on some tensors, at a rate that rises briefly and then falls to zero."""
    import torch
    from threadpoolctl import threadpool_limits
    from torch.optim.adam import adam  # The class would import torch's compiler, in a second.

    state = [
        (x.data, torch.zeros_like(x), torch.zeros_like(x), x.new_zeros(())) for x in parameters
    ]
    # One thread is faster at this size, and more can hang in a forked worker.
    with threadpool_limits(1), torch.no_grad(), progress_bar(description, steps) as advance:
        for step in range(steps):
            used = (
                (x, slope.contiguous(), *rest)
                for slope, (x, *rest) in zip(slopes(), state, strict=True)
                if slope is not None
            )
            values, gradients, means, squares, counts = map(list, zip(*used, strict=True))
            now = rate * min((step + 1) / 20, 1 - step / steps)
            adam(values, gradients, means, squares, [], counts, lr=now, **_ADAM)
            advance(1)


def standardise(values: Array) -> tuple[Array, Array, Array]:
    """[N, D] float32 standard scores, with the [D] mean and spread that undo them."""
    mean, spread = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
    spread = np.where(spread > 1e-7 * np.abs(mean), spread, np.inf)  # Constant columns vanish.
    return ((values - mean) / spread).astype(np.float32), mean, spread


def absorb_standardising(layers: Layers, mean: Array, spread: Array) -> Layers:
    """The same network, taking raw inputs."""
    weights = layers["w0"] / spread[:, None]
    return {**layers, "w0": weights, "b0": layers["b0"] - mean @ weights}
