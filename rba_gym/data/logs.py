"""Clips from a table with a row for each step."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rba_gym.arrays import Array
from rba_gym.data.clips import Clips, Ending
from rba_gym.data.tables import find_header, folded
from rba_gym.extras import require
from rba_gym.fingerprints import digest

if TYPE_CHECKING:
    import pandas as pd

LOG_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
_ORDER = ("step", "t", "time", "timestep", "timestamp", "frame")
_RESERVED = (*_ORDER, "reward", "terminated", "truncated", "done", "is_success")
_THOUSANDS = r"-?[1-9]\d{0,2}([.,]\d{3})+"
_FIGURES = "[-+−]?[0-9][0-9., \xa0]*"  # Meant as a number, even if it cannot be read as one.
_ACTION = re.compile(r"act(ions?)?(\b|_|\d)")


def from_log(
    source: Any, episode: str, observations: Sequence[str] | None, actions: Sequence[str] | None
) -> Clips:
    """A row holds an observation and the action taken in it, so a last row's action is unused."""
    log = _Log(source, folded(episode))
    moves = (
        log.named(actions) if actions is not None else [x for x in log.columns if _ACTION.match(x)]
    )
    taken = {log.episode, *moves, *_RESERVED}
    rest = [x for x in log.columns if x not in taken and log.holds_numbers(x)]
    seen = rest if observations is None else log.named(observations)
    if not seen:
        raise ValueError(f"{log.name} has no columns of numbers to observe. Name them.")
    names, rows = log.episodes()
    steps = [part[:-1] for part in rows]
    states, chosen = log.numbers(seen, np.concatenate(rows)), None
    if moves:
        chosen = log.numbers(moves, np.concatenate(steps))
        if (
            len(moves) == 1
            and (chosen == chosen.round()).all()
            and 0 <= chosen.min() <= chosen.max() < 100
        ):
            chosen = chosen[:, 0].astype(int)
    extra = {
        x: log.numbers([x])[:, 0] for x in (*rest, "reward") if x in log.columns and x not in seen
    }
    extra = {"native_reward" if x == "reward" else x: values for x, values in extra.items()}
    episodes = [states[part] for part in rows]
    return Clips.from_arrays(
        episodes,
        None if chosen is None else [chosen[part] for part in steps],
        # The digest keeps one log's labels from being taken for another's.
        ids=[f"{name}@{digest(x.tobytes())[:6]}" for name, x in zip(names, episodes, strict=True)],
        infos=[{x: values[part] for x, values in extra.items()} for part in steps],
        endings=_endings(log, rows),
    )


def _endings(log: "_Log", rows: list[Array]) -> list[Ending] | None:
    if not {"terminated", "is_success"} & set(log.columns):
        return None
    # The flag may be on the last action's row, or on the final observation's.
    terminated, success = (
        [None if flags is None else flags[part[-2:]].any() for part in rows]
        for flags in map(log.flags, ("terminated", "is_success"))
    )
    return [Ending.of(len(x) - 1, *how) for x, *how in zip(rows, terminated, success, strict=True)]


class _Log:
    """The table, with its column names in lower case and its rows labelled by line number."""

    def __init__(self, source: Any, episode: str) -> None:
        given = hasattr(source, "columns")
        self.name, self.episode = "The table" if given else repr(str(source)), episode
        try:
            table = source.reset_index(drop=True) if given else _read(Path(source), episode)
        except UnicodeDecodeError as error:
            raise ValueError(f"{self.name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
        table = _with_lists_spread(table)
        self._table = table.set_axis([folded(str(x).strip()) for x in table.columns], axis=1)
        self._table = self._table.dropna(how="all")
        self.columns = [x for x in self._table.columns if x and not x.startswith("unnamed: ")]
        if len(set(self.columns)) < len(self.columns):
            raise ValueError(f"{self.name} has two columns of one name. Rename one.")
        self.named([episode])

    def flags(self, column: str) -> Array | None:
        """Empty cells are false."""
        if column not in self.columns:
            return None
        return self.numbers([column], np.flatnonzero(self._table[column].notna()))[:, 0] > 0

    def named(self, names: Sequence[str]) -> list[str]:
        wanted = [folded(name) for name in ([names] if isinstance(names, str) else names)]
        if missing := set(wanted) - set(self.columns):
            raise ValueError(f"{self.name} has no column {sorted(missing)}. It has {self.columns}.")
        return wanted

    def holds_numbers(self, column: str) -> bool:
        first = self._table[column].dropna()[:100]
        return bool(
            _as_numbers(first).notna().any() or first.astype(str).str.fullmatch(_FIGURES).any()
        )

    def numbers(self, columns: list[str], needed: Array | None = None) -> Array:
        """[rows, len(columns)], with an error if any of the `needed` rows lacks a number."""
        values: Array = np.array([_as_numbers(self._table[x]).to_numpy(float) for x in columns]).T
        if needed is None:
            return values
        unreadable = ~np.isfinite(values)
        if unreadable[needed].any():
            row, column = np.argwhere(unreadable[needed])[0]
            cell = self._table[columns[column]].iloc[needed[row]]
            raise ValueError(
                f"Row {self._table.index[needed[row]]} of {self.name} has {str(cell)!r} under "
                f"{columns[column]!r}. Write a number with no thousands separator, or leave that "
                "column out by naming the others."
            )
        values[unreadable] = 0.0
        return values

    def episodes(self) -> tuple[list[str], list[Array]]:
        """The names and the ordered row positions of the episodes that have a step."""
        import pandas as pd

        column = self._table[self.episode]
        if column.isna().any():
            raise ValueError(f"Row {column.isna().idxmax()} of {self.name} has no episode. Add it.")
        codes, names = pd.factorize(column.astype(str).str.replace("\xa0", " ").str.strip())
        clock, times = self._clock()
        order = np.lexsort((times, codes))
        repeats = order[1:][(np.diff(codes[order]) == 0) & (np.diff(times[order]) == 0)]
        if len(repeats):
            row = repeats[0]
            raise ValueError(
                f"Row {self._table.index[row]} of {self.name} repeats a {clock} of its episode. "
                "Give each episode its own name."
            )
        groups = np.split(order, np.cumsum(np.bincount(codes))[:-1])
        kept = [number for number, rows in enumerate(groups) if len(rows) > 1]
        if not kept:
            raise ValueError(
                f"{self.name} has no episode of 2 or more rows. Check {self.episode!r}."
            )
        if lone := min(set(names) - set(names[kept]), default=None):
            message = f"{self.name} has episodes of one row, such as {lone!r}. They are left out."
            warnings.warn(message, stacklevel=4)
        return list(names[kept]), [groups[number] for number in kept]

    def _clock(self) -> tuple[str, Array]:
        """The column that orders an episode's rows, and its values."""
        import pandas as pd

        everything = np.arange(len(self._table))
        for name in (x for x in _ORDER if x in self.columns):
            column = self._table[name]
            if self.holds_numbers(name):
                return name, self.numbers([name], everything)[:, 0]
            dates = pd.to_datetime(column.astype(str), format="ISO8601", utc=True, errors="coerce")
            if dates.notna().all():
                return name, dates.astype("int64").to_numpy()
        return "row", everything


def _read(path: Path, episode: str) -> "pd.DataFrame":
    import pandas as pd

    if path.suffix.lower() == ".parquet":
        arrow = require("pyarrow", "data")
        try:
            return pd.read_parquet(path).reset_index(drop=True)
        except arrow.ArrowException as error:
            raise ValueError(f"{str(path)!r} is not Parquet ({error}). Save it again.") from error
    separator, line, header = find_header(path, [episode])
    with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
        table = pd.read_csv(
            path,
            sep=separator,
            decimal="," if separator == ";" else ".",  # Other forms are left to `_as_numbers`.
            skiprows=line,
            names=list(range(len(header) + 1)),  # One more, to catch rows that are too long.
            dtype={header.index(episode): str},
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            encoding="utf-8-sig",
        )
    table.index += line + 1
    if len(long := table.index[table.iloc[:, -1].notna()]):
        row = long[0]
        raise ValueError(f"Row {row} of {str(path)!r} is longer than the header. Quote its commas.")
    named: pd.DataFrame = table.iloc[:, :-1].set_axis(header, axis=1)
    return named


def _with_lists_spread(table: "pd.DataFrame") -> "pd.DataFrame":
    """Each column of lists or arrays as a column for each of their entries."""
    import pandas as pd

    parts: list[Any] = []
    for name, column in table.items():
        filled = column.dropna() if column.dtype == object else column[:0]
        if len(filled) and isinstance(filled.iloc[0], np.ndarray | list):
            entries = pd.DataFrame(np.stack(filled.tolist()).reshape(len(filled), -1), filled.index)
            parts.append(entries.add_prefix(f"{name}_").reindex(table.index))
        else:
            parts.append(column)
    spread: pd.DataFrame = pd.concat(parts, axis=1)
    return spread


def _as_numbers(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """NaN where a cell is no number, or where its comma or point may set off thousands."""
    import pandas as pd

    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = column.astype(str).str.strip().str.lower().replace({"true": "1", "false": "0"})
    commas, points = (text.str.contains(mark, regex=False, na=False) for mark in ",.")
    if text[commas | points].str.fullmatch(_THOUSANDS).all():
        text = text.mask(commas | points)
    elif not points.any():
        text = text.str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").astype(float)
