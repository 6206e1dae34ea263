"""Keeping Python's cycle collector from dominating start-up."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_PASSES = 30_000


@contextmanager
def rarely_collected() -> Iterator[None]:
    """Importing torch and SB3 makes a million objects, which it would walk again and again."""
    usual, *older = gc.get_threshold()
    gc.set_threshold(usual and max(usual, _OBJECTS_BETWEEN_PASSES), *older)
    try:
        yield
    finally:
        gc.set_threshold(usual, *older)
