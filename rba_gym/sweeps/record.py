"""A sweep's settings on disk, so that a folder never holds the results of two different ones."""

import hashlib
import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rba_gym.storage import atomic_write
from rba_gym.sweeps.job import versions

RECORD = "sweep.json"
_VERSION = 1
_OUTPUTS = ("jobs", "setups", "results.csv", "report.html")


def claim_folder(out: Path, settings: Mapping[str, Any], axes: Mapping[str, Any]) -> None:
    """Record the settings, or check them against the record.

    Args:
        axes: for the seeds, algorithms and rewards, a description of each by its name. More
            can be added to a folder, but a name cannot change its meaning.
    """
    path = out / RECORD
    new = json.loads(json.dumps({"settings": settings, "axes": axes}, default=describe))
    if path.exists():
        old = _read(path)
        changed = _differences(old["settings"], new["settings"], union=True)
        for axis, members in old["axes"].items():
            changed += _differences(members, new["axes"][axis], union=False)
            new["axes"][axis] |= members
        if changed and any(out.glob("*/*.rba")):
            raise ValueError(
                f"{str(out)!r} holds a sweep with other {', '.join(changed)}. Repeat the settings "
                f"in its {RECORD}, or choose another folder."
            )
    elif taken := [name for name in _OUTPUTS if (out / name).exists()]:
        raise ValueError(f"{str(out / taken[0])!r} is not from a sweep. Choose another folder.")
    with atomic_write(path) as file:
        record = {"version": _VERSION, **new, "versions": versions()}
        file.write(json.dumps(record, indent=1).encode())


def describe(value: Any) -> Any:
    """Something that JSON can hold, is the same in every process, and changes when `value` does."""
    if isinstance(value, np.ndarray | np.generic):
        return digest(value.tobytes()) if value.ndim else value.item()
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if code := getattr(value, "__code__", None):
        constants = [x for x in code.co_consts if isinstance(x, int | float | str)]
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        plain = [x for x in enclosed if isinstance(x, int | float | str)]
        return [value.__qualname__, code.co_names, constants, plain]
    if isinstance(value, type):
        return value.__qualname__
    if isinstance(value, Path):
        return str(value)
    state = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
    return [type(value).__qualname__, state]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _read(path: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        newer = record["version"] > _VERSION
        _ = record["settings"].keys(), record["axes"].keys()
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{str(path)!r} is damaged. Choose another folder.") from error
    if newer:
        raise ValueError(f"{str(path)!r} is from a newer rba_gym. Upgrade it.")
    return record


def _differences(old: dict[str, Any], new: dict[str, Any], union: bool) -> list[str]:
    names = old.keys() | new.keys() if union else old.keys() & new.keys()
    return sorted(name for name in names if old.get(name) != new.get(name))
