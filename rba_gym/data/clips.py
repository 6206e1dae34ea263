"""Recorded behaviour: a `Clip`, and an ordered collection of them with stable ids."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from gymnasium import Space

from rba_gym.arrays import Array, FilePath
from rba_gym.data.layout import Layout
from rba_gym.data.validation import validated
from rba_gym.storage import Format, Header

_FORMAT = Format("clips", 1)


class Ending(NamedTuple):
    """How the episode that a clip comes from ended."""

    steps: int
    terminated: bool
    success: bool | None = None

    @classmethod
    def of(cls, steps: Any, terminated: Any, success: Any = None) -> "Ending":
        """With plain Python values, whatever they came as."""
        return cls(int(steps), bool(terminated), None if success is None else bool(success))


@dataclass(frozen=True, eq=False)
class Clip:
    """T consecutive steps of one episode. Dict and Tuple spaces give dicts and tuples of arrays.

    Attributes:
        observations: [T + 1, ...]
        actions: [T, ...], or None for a state-only clip.
        infos: [T] for each number in the steps' infos (NaN where it was absent), and
            "native_reward". They serve labellers and judges: learning never reads them.
        start, episode: for a window, its first step in the clip that it was cut from, and that
            clip's id.
        seed: the one that its episode was reset with, by which it can be replayed for a video.
    """

    id: str
    steps: int
    observations: Any = field(repr=False)
    actions: Any = field(default=None, repr=False)
    infos: Mapping[str, Array] = field(default_factory=dict, repr=False)
    ending: Ending | None = None
    start: int = 0
    episode: str = ""
    seed: int | None = None

    def __len__(self) -> int:
        return self.steps

    @property
    def failed(self) -> bool:
        return self.ending is not None and self.ending.success is False


class Clips:
    """An immutable sequence of clips. Index it by position, id, slice, mask or list; add to merge.

    >>> clips = Clips.from_arrays([np.zeros((4, 2)), np.ones((6, 2))], ids=["rest", "run"])
    >>> len(clips["run"]), clips[:1].ids
    (5, ('rest',))
    """

    def __init__(
        self, clips: Iterable[Clip], observation_layout: Layout, action_layout: Layout | None
    ) -> None:
        self._clips = tuple(clips)
        self.observation_layout = observation_layout
        self.action_layout = action_layout
        self.ids = tuple(clip.id for clip in self._clips)
        self.positions = {clip_id: position for position, clip_id in enumerate(self.ids)}
        if len(self.positions) < len(self.ids):
            repeated = Counter(self.ids).most_common(1)[0][0]
            raise ValueError(f"Two clips have the id {repeated!r}. Give each clip its own id.")

    @classmethod
    def from_arrays(
        cls,
        observations: Sequence[Any],
        actions: Sequence[Any] | None = None,
        *,
        ids: Sequence[str] | None = None,
        infos: Sequence[Mapping[str, Array]] | None = None,
        endings: Sequence[Ending] | None = None,
        seeds: Sequence[int] | None = None,
        observation_space: Space[Any] | None = None,
        action_space: Space[Any] | None = None,
    ) -> "Clips":
        """Copy clips from lists of [T + 1, ...] observations and [T, ...] actions.

        Ids default to a digest of the content, so the same data gets the same ids anywhere.
        """
        if len(observations) == 0:
            raise ValueError("No observations were given. Pass a list with one array per clip.")
        lists = dict(actions=actions, ids=ids, infos=infos, endings=endings, seeds=seeds)
        for name, given in lists.items():
            if given is not None and len(given) != len(observations):
                raise ValueError(
                    f"There are observations for {len(observations)} clips but {name} for "
                    f"{len(given)}. Give one entry per clip."
                )
        observation_layout, states = validated("observations", observations, observation_space)
        action_layout, moves = None, [list[Array]() for _ in states]
        if actions is not None:
            action_layout, moves = validated("actions", actions, action_space)
        clips, seen = [], Counter[str]()
        for index, parts in enumerate(zip(states, moves, strict=True)):
            state, move = ([array.copy() for array in arrays] for arrays in parts)
            steps = len(state[0]) - 1
            if steps < 1 or any(len(part) != steps for part in move):
                raise ValueError(
                    f"Clip {index} has {steps + 1} observations"
                    + (f" and {len(move[0])} actions" if move else "")
                    + ". A clip of T steps (at least 1) has T + 1 observations and T actions."
                )
            clip_id = (
                normalize("NFC", str(ids[index])) if ids is not None else _digest([*state, *move])
            )
            seen[clip_id] += 1
            if ids is None and seen[clip_id] > 1:
                clip_id += f"-{seen[clip_id]}"
            numbers = {k: np.array(v, float) for k, v in (infos[index] if infos else {}).items()}
            if any(series.shape != (steps,) for series in numbers.values()):
                raise ValueError(f"Each info of clip {index} needs {steps} numbers, one per step.")
            clips.append(
                Clip(
                    clip_id,
                    steps,
                    observation_layout.join(state),
                    action_layout.join(move) if action_layout else None,
                    numbers,
                    None if endings is None else Ending.of(*endings[index]),
                    seed=None if seeds is None else int(seeds[index]),
                )
            )
        return cls(clips, observation_layout, action_layout)

    @property
    def whole_episodes(self) -> bool | None:
        """True for whole episodes, False for windows, None if the endings were not recorded."""
        if any(clip.ending is None for clip in self):
            return False if any(clip.episode for clip in self) else None
        return all(clip.ending is not None and clip.ending.steps == len(clip) for clip in self)

    def windows(self, steps: int) -> "Clips":
        """Cut each clip into consecutive windows. Remainders under half a window are dropped."""
        if steps < 1:
            raise ValueError(f"A window needs at least 1 step, not {steps}.")

        def cut(layout: Layout | None, value: Any, start: int, stop: int) -> Any:
            return layout.join([a[start:stop] for a in layout.split(value)]) if layout else None

        return self._with(
            Clip(
                f"{clip.id}.{start}+{steps}",
                min(steps, len(clip) - start),
                cut(self.observation_layout, clip.observations, start, start + steps + 1),
                cut(self.action_layout, clip.actions, start, start + steps),
                {name: series[start : start + steps] for name, series in clip.infos.items()},
                clip.ending,
                clip.start + start,
                clip.episode or clip.id,
                clip.seed,
            )
            for clip in self
            for start in range(0, max(1, len(clip) - (steps - 1) // 2), steps)
        )

    def without_actions(self) -> "Clips":
        return Clips((replace(c, actions=None) for c in self), self.observation_layout, None)

    def judged(self, success: Callable[[Clip], bool]) -> "Clips":
        """These whole episodes, each marked as a success or a failure by a rule."""
        endings = (clip.ending or Ending(len(clip), False) for clip in self)
        return self._with(
            replace(clip, ending=ending._replace(success=bool(success(clip))))
            for clip, ending in zip(self, endings, strict=True)
        )

    def without_failures(self) -> "Clips":
        return self._with(clip for clip in self if not clip.failed)

    def reference(self) -> "Clips":
        """The clips that are worth labelling and ranking among: those that did not fail."""
        reference = self.without_failures()
        if len(reference) < 2:
            raise ValueError("Fewer than 2 clips are from episodes that did not fail. Record more.")
        return reference

    def __len__(self) -> int:
        return len(self._clips)

    def __iter__(self) -> Iterator[Clip]:
        return iter(self._clips)

    def __getitem__(self, key: int | str | slice | Sequence[int] | Sequence[str] | Array) -> Any:
        if isinstance(key, str):
            if key not in self.positions:
                raise KeyError(f"No clip has the id {key!r}. The ids are in `clips.ids`.")
            return self._clips[self.positions[key]]
        if isinstance(key, int | np.integer):
            return self._clips[key]
        if isinstance(key, slice):
            return self._with(self._clips[key])
        keys = np.asarray(key)
        if keys.dtype == bool:
            keys = np.arange(len(self))[keys]
        return self._with(self[each] for each in keys.tolist())

    def __add__(self, other: "Clips") -> "Clips":
        """Merge, keeping one copy of a clip that is in both."""
        observations = _merged(self.observation_layout, other.observation_layout)
        if self.action_layout and other.action_layout:
            actions = _merged(self.action_layout, other.action_layout)
        elif self.action_layout or other.action_layout:
            raise ValueError("Only one side has actions. Call `without_actions()` on it first.")
        else:
            actions = None
        for clip in other:
            if clip.id in self.positions and not all(
                map(np.array_equal, self._arrays(self[clip.id]), self._arrays(clip))
            ):
                raise ValueError(f"Two different clips have the id {clip.id!r}. Rename one.")
        new = (clip for clip in other if clip.id not in self.positions)
        return Clips((*self, *new), observations, actions)

    def __repr__(self) -> str:
        return f"<{len(self)} clips, {sum(map(len, self))} steps>"

    def save(self, path: FilePath) -> None:
        _FORMAT.save(path, *self._archive())

    def to_bytes(self) -> bytes:
        return _FORMAT.to_bytes(*self._archive())

    def _archive(self) -> tuple[Header, dict[str, Array]]:
        info_names = sorted({name for clip in self for name in clip.infos})
        header = {
            "observation_layout": self.observation_layout.to_json(),
            "action_layout": self.action_layout.to_json() if self.action_layout else None,
            "clips": [[c.id, len(c), c.start, c.episode, c.ending, list(c.infos)] for c in self],
            "seeds": [clip.seed for clip in self],
        }
        fields = zip(*map(self._arrays, self), strict=True)
        arrays = {f"field/{i}": np.concatenate(parts) for i, parts in enumerate(fields)}
        for i, name in enumerate(info_names):
            arrays[f"info/{i}"] = np.concatenate([c.infos[name] for c in self if name in c.infos])
        return {**header, "infos": info_names}, arrays

    @classmethod
    def load(cls, source: "FilePath | bytes | Clips") -> "Clips":
        return source if isinstance(source, Clips) else _FORMAT.read(source, cls._from_archive)

    @classmethod
    def _from_archive(cls, header: Header, arrays: dict[str, Array]) -> "Clips":
        observations = Layout.from_json(header["observation_layout"])
        actions = Layout.from_json(header["action_layout"]) if header["action_layout"] else None
        info_keys = {name: f"info/{i}" for i, name in enumerate(header["infos"])}
        read = Counter[str]()

        def take(key: str, rows: int) -> Array:
            read[key] += rows
            if not 0 < rows <= read[key] <= len(arrays[key]):
                raise ValueError("it lists other steps than it holds")
            return arrays[key][read[key] - rows : read[key]]

        def value(layout: Layout, first: int, rows: int) -> Any:
            return layout.join(
                [take(f"field/{first + i}", rows) for i in range(len(layout.fields))]
            )

        clips = [
            Clip(
                clip_id,
                steps,
                value(observations, 0, steps + 1),
                value(actions, len(observations.fields), steps) if actions else None,
                {name: take(info_keys[name], steps) for name in info_names},
                Ending(*ending) if ending else None,
                start,
                episode,
                seed,
            )
            for (clip_id, steps, start, episode, ending, info_names), seed in zip(
                header["clips"], header.get("seeds") or [None] * len(header["clips"]), strict=True
            )
        ]
        return cls(clips, observations, actions)

    def _with(self, clips: Iterable[Clip]) -> "Clips":
        return Clips(clips, self.observation_layout, self.action_layout)

    def _arrays(self, clip: Clip) -> list[Array]:
        actions = self.action_layout.split(clip.actions) if self.action_layout else []
        return [*self.observation_layout.split(clip.observations), *actions]


def _digest(arrays: list[Array]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return "c" + digest.hexdigest()[:12]  # The letter keeps spreadsheets from seeing a number.


def _merged(first: Layout, second: Layout) -> Layout:
    if not (first.accepts(second) and second.accepts(first)):
        raise ValueError(f"Clips from different spaces cannot be merged: {first} and {second}.")
    theirs = {spec.key: spec for spec in second.fields}

    def wider(a: Any, b: Any) -> Any:
        if a.low or b.low or not (a.categories and b.categories):
            return b if b.low else a
        ((a_start, a_count),), ((b_start, b_count),) = a.categories, b.categories
        start = min(a_start, b_start)
        return replace(a, categories=((start, max(a_start + a_count, b_start + b_count) - start),))

    return Layout(tuple(wider(spec, theirs[spec.key]) for spec in first.fields))
