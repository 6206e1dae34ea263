"""Optional dependencies."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import a module that one of this package's extras installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module} ({error}). In your clone of rba_gym, run: "
            f'pip install ".[{extra}]"'
        ) from error
