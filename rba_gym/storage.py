"""Atomic writes, and the versioned, pickle-free archive behind every stored format."""

import io
import json
import os
import uuid
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from rba_gym.arrays import Array, FilePath

T = TypeVar("T")
Header = dict[str, Any]


@contextmanager
def atomic_write(path: FilePath) -> Iterator[IO[bytes]]:
    """Yield a file that replaces `path` only once it is complete and on disk."""
    final = Path(path).resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    partial = final.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


def locate(source: FilePath, shipped: Path, kind: str) -> Path:
    """The file that a path, or the name of one of those in the folder `shipped`, stands for."""
    names = sorted(path.stem for path in shipped.glob("*.rba"))
    if source in names:
        return shipped / f"{source}.rba"
    if not Path(source).is_file():
        raise FileNotFoundError(
            f"There is no {kind} file {str(source)!r}. Give the path of a saved {kind}, or one of "
            f"the shipped names: {', '.join(names)}."
        )
    return Path(source)


def with_prefix(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under_prefix(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


class _WrongFormat(ValueError):
    """An intact archive that this reader should not interpret."""


@dataclass(frozen=True)
class Format:
    """An uncompressed npz of arrays plus a JSON header that names the kind and the version."""

    kind: str
    version: int

    def write(self, file: IO[bytes], header: Header, arrays: Mapping[str, Array]) -> None:
        text = json.dumps(
            {"kind": self.kind, "version": self.version, "arrays": list(arrays), **header}
        )
        members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
        np.savez(file, **members)

    def read(self, source: FilePath | bytes, build: Callable[[Header, dict[str, Array]], T]) -> T:
        name = "The embedded file" if isinstance(source, bytes) else repr(str(source))
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            try:
                with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                    header = json.loads(archive["header"].tobytes())
                    self._check(name, header)
                    return build(header, {key: archive[key] for key in header["arrays"]})
            except _WrongFormat:
                raise
            except (
                zipfile.BadZipFile,
                ArithmeticError,
                EOFError,
                LookupError,
                OSError,
                RuntimeError,
                TypeError,
                ValueError,
            ) as error:
                raise ValueError(
                    f"{name} is truncated, damaged or not an rba_gym {self.kind} file ({error}). "
                    "Copy or save it again."
                ) from error

    def _check(self, name: str, header: Header) -> None:
        if header["kind"] != self.kind:
            raise _WrongFormat(
                f"{name} is an rba_gym {header['kind']} file. Give the {self.kind} file instead."
            )
        if header["version"] > self.version:
            raise _WrongFormat(
                f"{name} has {self.kind} format version {header['version']}, which is newer than "
                f"this rba_gym reads (up to {self.version}). Upgrade rba_gym."
            )
