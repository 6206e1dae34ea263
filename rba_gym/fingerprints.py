"""Telling whether a stored run was made with the same arguments."""

import hashlib
import json
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def fingerprint(value: Any) -> Any:
    """Plain JSON data that is the same in every process, and changes when `value` does."""
    return json.loads(json.dumps(value, default=_described, skipkeys=True))


def _described(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return digest(value.tobytes()) if value.ndim else value.item()
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if code := getattr(value, "__code__", None):
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        named = [value.__globals__.get(name) for name in _names(code)]
        data = [*enclosed, *named, value.__defaults__, value.__kwdefaults__]
        return [value.__qualname__, code, [x for x in data if _is_plain(x)]]
    if isinstance(value, CodeType):
        return [digest(value.co_code), value.co_names, value.co_consts]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, type):
        return value.__qualname__
    if isinstance(value, Path):
        return str(value)
    state = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
    return [type(value).__qualname__, state]


def _names(code: CodeType) -> list[str]:
    """Those that it uses, also in its comprehensions and inner functions."""
    inner = (x for x in code.co_consts if isinstance(x, CodeType))
    return [*code.co_names, *(name for part in inner for name in _names(part))]


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_plain, value.items() if isinstance(value, dict) else value))
    return value is None or isinstance(value, int | float | str)
