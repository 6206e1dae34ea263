"""How the values of a Gymnasium space are stored, and flattened into named columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from rba_gym.arrays import Array

Key = tuple[str | int, ...]


@dataclass(frozen=True)
class Field:
    """One array of a possibly nested space. Bounds are None where only data was seen."""

    key: Key
    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...] | None = None
    high: tuple[float, ...] | None = None
    categories: tuple[tuple[int, int], ...] = ()
    """For each entry of a discrete field, its first value and how many values it has."""

    @cached_property
    def _one_hot(self) -> tuple[Array, Array]:
        """For each one-hot column, the entry that it reads and the value that turns it on."""
        entries = np.repeat(np.arange(len(self.categories)), [n for _, n in self.categories])
        return entries, np.concatenate([start + np.arange(n) for start, n in self.categories])

    @property
    def width(self) -> int:
        return sum(n for _, n in self.categories) or int(np.prod(self.shape))

    @property
    def is_image(self) -> bool:
        """Bytes in a grid of at least 16 × 16, with any channels, or a stack of such grids."""
        return (
            self.dtype == "uint8" and len(self.shape) in (2, 3, 4) and sorted(self.shape)[-2] >= 16
        )

    def channels_last(self, images: Array) -> Array:
        """[N, height, width, channels] for N values of an image field."""
        if len(self.shape) == 2:
            return images[..., None]
        frames = np.moveaxis(images, -3, -1) if self.shape[-3] < self.shape[-1] else images
        return np.concatenate(frames.swapaxes(0, 1), axis=-1) if len(self.shape) == 4 else frames

    def pick(self, value: Any) -> Any:
        for part in self.key:
            value = value[part]
        return value

    def flatten(self, batch: Any, rows: int) -> Array:
        flat = np.asarray(batch).reshape(rows, -1)
        if not self.categories:
            return flat
        entries, values = self._one_hot
        one_hot: Array = flat[:, entries] == values
        return one_hot

    def column_names(self, root: str) -> list[str]:
        stem = root + "".join(f"[{part!r}]" for part in self.key)
        names = [stem + (str(list(index)) if index else "") for index in np.ndindex(self.shape)]
        if not self.categories:
            return names
        return [f"{names[entry]}=={value}" for entry, value in zip(*self._one_hot, strict=True)]

    def accepts(self, other: "Field") -> bool:
        """Whether values of `other` mean the same as values of this field."""
        if self.shape != other.shape and {self.shape, other.shape} != {(), (1,)}:
            return False
        if len(self.shape) > 1 and (self.dtype == "uint8") != (other.dtype == "uint8"):
            return False
        if self.categories and np.dtype(other.dtype).kind == "f":
            return False
        if self.low and self.high and other.low and other.high:
            return np.allclose(self.low, other.low) and np.allclose(self.high, other.high)
        # Categories inferred from data: every one that was seen must exist in a declared space.
        if self.categories and other.categories and other.high:
            return sum(self.categories[0]) - 1 <= other.high[0]
        return True

    def __str__(self) -> str:
        text = f"{self.dtype}{list(self.shape)}"
        if self.low and self.high:
            low, high = (np.array2string(np.array(x), precision=3) for x in (self.low, self.high))
            text += f" from {low} to {high}"
        return f"{'.'.join(map(str, self.key))}: {text}" if self.key else text


@dataclass(frozen=True)
class Layout:
    """The fields of a space, in the order in which they become columns."""

    fields: tuple[Field, ...]

    @classmethod
    def of_space(cls, space: spaces.Space[Any]) -> "Layout":
        return cls(tuple(_fields_of_space(space, ())))

    @classmethod
    def of_values(cls, sequences: Sequence[Any]) -> "Layout":
        """Infer a layout from [T, ...] sequences. A lone integer per step is a category."""
        fields = []
        for key, first in _leaves(sequences[0], ()):
            field = Field(key, first.shape[1:], first.dtype.name)
            leaves = [np.asarray(field.pick(sequence)) for sequence in sequences]
            dtype = np.result_type(*{leaf.dtype for leaf in leaves})
            categories: tuple[tuple[int, int], ...] = ()
            if first.ndim == 1 and dtype.kind in "iu":
                seen = np.concatenate([[0], *(leaf.ravel() for leaf in leaves)])
                categories = ((int(seen.min()), int(seen.max() - seen.min()) + 1),)
            fields.append(Field(key, field.shape, dtype.name, categories=categories))
        return cls(tuple(fields))

    @classmethod
    def from_json(cls, fields: list[dict[str, Any]]) -> "Layout":
        def frozen(value: Any) -> Any:
            return tuple(map(frozen, value)) if isinstance(value, list) else value

        return cls(tuple(Field(**{k: frozen(v) for k, v in field.items()}) for field in fields))

    def to_json(self) -> list[dict[str, Any]]:
        return [asdict(field) for field in self.fields]

    @cached_property
    def is_plain(self) -> bool:
        """Whether a value is one array of numbers, which flattens by a mere reshape."""
        return not self.fields[0].key and not self.fields[0].categories

    @cached_property
    def width(self) -> int:
        return sum(field.width for field in self.fields)

    @property
    def ranges(self) -> Array:
        """[width] each column's upper bound minus its lower; 1 where that is not a number."""
        parts = []
        for field in self.fields:
            span = np.subtract(field.high, field.low) if field.low and field.high else np.ones(1)
            span = np.where(np.isfinite(span) & (span > 0), span, 1.0)
            parts.append(np.broadcast_to(1.0 if field.categories else span, field.width))
        return np.concatenate(parts)

    def column_names(self, root: str) -> list[str]:
        return [name for field in self.fields for name in field.column_names(root)]

    def flatten(self, batch: Any, rows: int) -> Array:
        """[rows, ...] values, or one value if rows is 1, as [rows, width]. May be a view."""
        if self.is_plain:
            return np.asarray(batch).reshape(rows, -1)
        return np.concatenate([f.flatten(f.pick(batch), rows) for f in self.fields], axis=1)

    def split(self, value: Any) -> list[Array]:
        return [np.asarray(field.pick(value)) for field in self.fields]

    def join(self, arrays: Sequence[Array]) -> Any:
        """The inverse of `split`: nest one array per field in dicts and tuples."""
        return _nest([(field.key, array) for field, array in zip(self.fields, arrays, strict=True)])

    def accepts(self, other: "Layout") -> bool:
        theirs = {field.key: field for field in other.fields}
        return len(theirs) == len(self.fields) and all(
            field.key in theirs and field.accepts(theirs[field.key]) for field in self.fields
        )

    def __str__(self) -> str:
        return "; ".join(map(str, self.fields))


def stack_steps(sequence: Any) -> Any:
    """Turn a list of steps into a [T, ...] array, or into a dict or tuple of such arrays."""
    if isinstance(sequence, list) and sequence and isinstance(sequence[0], Mapping):
        return {key: stack_steps([step[key] for step in sequence]) for key in sequence[0]}
    if isinstance(sequence, list) and sequence and isinstance(sequence[0], tuple):
        return tuple(stack_steps(list(part)) for part in zip(*sequence, strict=True))
    return np.asarray(sequence) if isinstance(sequence, list) else sequence


def _fields_of_space(space: spaces.Space[Any], key: Key) -> Iterator[Field]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for name, part in parts:
            yield from _fields_of_space(part, (*key, name))
        return
    categories: tuple[tuple[int, int], ...] = ()
    if isinstance(space, spaces.Box):
        low, high = space.low.ravel(), space.high.ravel()
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(1), np.ones(1)
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        low = np.ravel(space.start)
        high = low + counts - 1
        categories = tuple(zip(low.tolist(), counts.tolist(), strict=True))
    else:
        raise ValueError(
            f"{space} is not supported. Use Box, Discrete, MultiDiscrete or MultiBinary spaces, "
            "or Dicts and Tuples of them."
        )
    bounds = (tuple(map(float, x[:1] if np.all(x == x[0]) else x)) for x in (low, high))
    shape = tuple(map(int, space.shape or ()))
    yield Field(key, shape, np.dtype(space.dtype).name, next(bounds), next(bounds), categories)


def _leaves(value: Any, key: Key) -> Iterator[tuple[Key, Array]]:
    if isinstance(value, Mapping | tuple):
        for name, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(part, (*key, name))
    else:
        yield key, np.asarray(value)


def _nest(leaves: list[tuple[Key, Array]]) -> Any:
    if not leaves[0][0]:
        return leaves[0][1]
    groups: dict[str | int, list[tuple[Key, Array]]] = {}
    for key, array in leaves:
        groups.setdefault(key[0], []).append((key[1:], array))
    parts = {name: _nest(group) for name, group in groups.items()}
    return tuple(parts.values()) if isinstance(leaves[0][0][0], int) else parts
