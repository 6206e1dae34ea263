"""Atomic writes, and the versioned, pickle-free archive behind every stored format."""

import io
import json
import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from rba_gym.arrays import Array, FilePath

T = TypeVar("T")
Header = dict[str, Any]
_RECORD_VERSION = 1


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
    except OSError as error:
        if error.filename == str(partial):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files move into `folder` only once all of them are complete.

    After a failure, whatever was finished stays in it, inside `folder`.
    """
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix="unfinished-", dir=folder))
    try:
        yield stage
        for file in stage.iterdir():
            file.replace(folder / file.name)
    finally:
        for made in (stage, folder)[: 1 + is_new]:
            if not any(made.iterdir()):
                made.rmdir()


def write_record(path: Path, record: Header) -> None:
    """A small JSON file that says what a folder holds."""
    with atomic_write(path) as file:
        file.write(json.dumps({"version": _RECORD_VERSION, **record}, indent=1).encode())


def read_record(path: Path, sections: Iterable[str]) -> Header:
    """What `write_record` wrote, with a dict under each of the `sections`."""
    try:
        record: Header = json.loads(path.read_bytes())
        newer = record["version"] > _RECORD_VERSION
        for section in () if newer else sections:
            record[section].keys()
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{str(path)!r} is damaged or not from rba_gym. Choose another folder."
        ) from error
    if newer:
        raise ValueError(f"{str(path)!r} is from a newer rba_gym. Upgrade it.")
    return record


def locate(source: FilePath, shipped: Path, kind: str) -> Path:
    """The file at this path, or else the one of this name in the folder `shipped`."""
    if Path(source).is_file():
        return Path(source)
    names = sorted(path.stem for path in shipped.glob("*.rba"))
    if source not in names:
        raise FileNotFoundError(
            f"There is no {kind} file {str(source)!r}. Give the path of a saved {kind}, or one of "
            f"the shipped names: {', '.join(names)}."
        )
    return shipped / f"{source}.rba"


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
    remedy: str = "Copy or save it again."

    def save(self, path: FilePath, header: Header, arrays: Mapping[str, Array]) -> None:
        with atomic_write(path) as file:
            self._write(file, header, arrays)

    def to_bytes(self, header: Header, arrays: Mapping[str, Array]) -> bytes:
        self._write(file := io.BytesIO(), header, arrays)
        return file.getvalue()

    def _write(self, file: IO[bytes], header: Header, arrays: Mapping[str, Array]) -> None:
        text = json.dumps(
            {"kind": self.kind, "version": self.version, "arrays": list(arrays), **header}
        )
        members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
        np.savez(file, **members)

    def read(self, source: FilePath | bytes, build: Callable[[Header, dict[str, Array]], T]) -> T:
        with (
            io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file,
            self.blaming(source),
            np.lib.npyio.NpzFile(file, allow_pickle=False) as archive,
        ):
            header = json.loads(archive["header"].tobytes())
            self._check(_named(source), header)
            return build(header, {key: archive[key] for key in header["arrays"]})

    @contextmanager
    def blaming(self, source: FilePath | bytes, suspect: str = "") -> Iterator[None]:
        """Report a failure to make sense of a file as damage to it, or as a likelier `suspect`."""
        try:
            yield
        except (_WrongFormat, ImportError):
            raise
        except Exception as error:
            if isinstance(error, MemoryError):
                suspect = "too large for this machine's memory"
            if suspect:  # The remedy may be to delete a file, and this one may be whole.
                raise ValueError(f"{_named(source)} is {suspect}, or damaged ({error}).") from error
            raise ValueError(
                f"{_named(source)} is truncated, damaged or not an rba_gym {self.kind} file "
                f"({error}). {self.remedy}"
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


def _named(source: FilePath | bytes) -> str:
    return "The embedded file" if isinstance(source, bytes) else repr(str(source))
