"""A sweep's settings on disk, so that a folder never holds the results of two different ones."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rba_gym.fingerprints import fingerprint
from rba_gym.storage import read_record, write_record
from rba_gym.sweeps.job import versions

RECORD = "sweep.json"
_OUTPUTS = ("jobs", "setups", "results.csv", "report.html")


def claim_folder(out: Path, settings: Mapping[str, Any], axes: Mapping[str, Any]) -> None:
    """Record the settings, or check them against the record.

    Args:
        axes: for the seeds, algorithms and rewards, a description of each by its name. More
            can be added to a folder, but a name cannot change its meaning.
    """
    path = out / RECORD
    new = fingerprint({"settings": settings, "axes": axes})
    if path.exists():
        old = read_record(path, ["settings", "axes"])
        changed = [x for x, value in old["settings"].items() if new["settings"].get(x) != value]
        for axis, members in old["axes"].items():
            changed += [x for x, now in new["axes"][axis].items() if members.get(x, now) != now]
            if left_out := sorted(members.keys() - new["axes"][axis].keys()):
                warnings.warn(
                    f"The table and the report will leave out this folder's {axis} {left_out}. "
                    "Their jobs are kept: name them too to include them.",
                    stacklevel=3,
                )
            new["axes"][axis] = members | new["axes"][axis]
        if changed and any(out.glob("*/*.rba")):
            raise ValueError(
                f"{str(out)!r} holds a sweep with other {', '.join(changed)}. Repeat the settings "
                f"in its {RECORD}, with the rba_gym and Python that made it, or choose another "
                "folder."
            )
    elif taken := [name for name in _OUTPUTS if (out / name).exists()]:
        raise ValueError(f"{str(out / taken[0])!r} is not from a sweep. Choose another folder.")
    write_record(path, {**new, "versions": versions()})
