"""Clips from a table with a row for each step."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rba_gym.arrays import Array
from rba_gym.data.clips import Clips, Ending
from rba_gym.data.tables import find_header, folded
from rba_gym.extras import require

if TYPE_CHECKING:
    import pandas as pd

LOG_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
_ORDER = ("step", "t", "time", "timestep", "timestamp", "frame")
_RESERVED = (*_ORDER, "reward", "terminated", "truncated", "done", "is_success")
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
    return Clips.from_arrays(
        [states[part] for part in rows],
        None if chosen is None else [chosen[part] for part in steps],
        ids=[f"episode-{name}" for name in names],
        infos=[{x: values[part] for x, values in extra.items()} for part in steps],
        endings=_endings(log, rows),
    )


def _endings(log: "_Log", rows: list[Array]) -> list[Ending] | None:
    if not {"terminated", "is_success"} & set(log.columns):
        return None
    # The flag may be on the last action's row, or on the final observation's.
    terminated, success = (
        [(flags[part[-2:]] > 0).any() for part in rows] if flags is not None else [None] * len(rows)
        for flags in (
            log.numbers([x]) if x in log.columns else None for x in ("terminated", "is_success")
        )
    )
    return [Ending.of(len(x) - 1, *how) for x, *how in zip(rows, terminated, success, strict=True)]


class _Log:
    """The table, with its column names in lower case and its rows labelled by line number."""

    def __init__(self, source: Any, episode: str) -> None:
        given = hasattr(source, "columns")
        self.name, self.episode = "The table" if given else repr(str(source)), episode
        table = source.reset_index(drop=True) if given else _read(Path(source), episode)
        self._table = table.set_axis([folded(str(x).strip()) for x in table.columns], axis=1)
        self._table = self._table.dropna(how="all")
        self.columns = [x for x in self._table.columns if x and not x.startswith("unnamed: ")]
        if len(set(self.columns)) < len(self.columns):
            raise ValueError(f"{self.name} has two columns of one name. Rename one.")
        self.named([episode])

    def named(self, names: Sequence[str]) -> list[str]:
        wanted = [folded(name) for name in ([names] if isinstance(names, str) else names)]
        if missing := set(wanted) - set(self.columns):
            raise ValueError(f"{self.name} has no column {sorted(missing)}. It has {self.columns}.")
        return wanted

    def holds_numbers(self, column: str) -> bool:
        return bool(_as_numbers(self._table[column].dropna()[:100]).notna().any())

    def numbers(self, columns: list[str], needed: Array | None = None) -> Array:
        """[rows, len(columns)], with an error if any of the `needed` rows lacks a number."""
        values: Array = np.column_stack(
            [_as_numbers(self._table[x]).to_numpy(float) for x in columns]
        )
        if needed is None:
            return values
        for row, column in np.argwhere(~np.isfinite(values[needed]))[:1]:
            cell = self._table[columns[column]].iloc[needed[row]]
            raise ValueError(
                f"Row {self._table.index[needed[row]]} of {self.name} has {cell!r} under "
                f"{columns[column]!r}. Write a number with no thousands separator, or leave that "
                "column out by naming the others."
            )
        return np.nan_to_num(values, copy=False)

    def episodes(self) -> tuple[list[str], list[Array]]:
        """The names and the ordered row positions of the episodes that have a step."""
        import pandas as pd

        column = self._table[self.episode]
        if column.isna().any():
            raise ValueError(f"Row {column.isna().idxmax()} of {self.name} has no episode. Add it.")
        codes, names = pd.factorize(column.astype(str).str.strip().str.removesuffix(".0"))
        clock = [x for x in _ORDER if x in self.columns and self.holds_numbers(x)][:1]
        times = self.numbers(clock, np.arange(len(codes)))[:, 0] if clock else np.arange(len(codes))
        order = np.lexsort((times, codes))
        for row in order[1:][(np.diff(codes[order]) == 0) & (np.diff(times[order]) == 0)][:1]:
            raise ValueError(
                f"Row {self._table.index[row]} of {self.name} repeats a {clock[0]} of its episode. "
                "Give each episode its own name."
            )
        groups = np.split(order, np.cumsum(np.bincount(codes))[:-1])
        kept = [number for number, rows in enumerate(groups) if len(rows) > 1]
        if not kept:
            raise ValueError(
                f"{self.name} has no episode of 2 or more rows. Check {self.episode!r}."
            )
        return list(names[kept]), [groups[number] for number in kept]


def _read(path: Path, episode: str) -> "pd.DataFrame":
    import pandas as pd

    if path.suffix.lower() == ".parquet":
        require("pyarrow", "data")
        table = pd.read_parquet(path).reset_index(drop=True)
        for name in [
            x for x in table.columns if len(table) and isinstance(table[x].iloc[0], np.ndarray)
        ]:
            place, parts = table.columns.tolist().index(name), np.stack(table.pop(name).tolist())
            for number, part in enumerate(parts.T):
                table.insert(place + number, f"{name}_{number}", part)
        return table
    separator, line, header = find_header(path, episode)
    options: dict[str, Any] = {
        "skipinitialspace": True,
        "skip_blank_lines": False,
        "index_col": False,
    }
    commas = separator != "," and _has_decimal_commas(path, line)
    options |= {
        "sep": separator,
        "decimal": "," if commas else ".",
        "names": range(len(header) + 1),
    }
    table = pd.read_csv(
        path, skiprows=line, header=None, encoding="utf-8-sig", low_memory=False, **options
    )
    table.index += line + 1
    for row in table.index[table.iloc[:, len(header) :].notna().any(axis=1)][:1]:
        raise ValueError(f"Row {row} of {str(path)!r} is longer than the header. Quote its commas.")
    named: pd.DataFrame = table.iloc[:, :-1].set_axis(header, axis=1)
    return named


def _has_decimal_commas(path: Path, skipped: int) -> bool:
    with path.open(encoding="utf-8-sig") as file:
        return bool(re.search(r"\d,\d", "".join(file.readlines(100_000)[skipped:])))


def _as_numbers(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """NaN where a cell is no number. Among decimal points, a comma could mean thousands."""
    import pandas as pd

    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = column.astype(str).str.strip().str.lower().replace({"true": "1", "false": "0"})
    if not text.str.contains(".", regex=False).any():
        text = text.str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").astype(float)
