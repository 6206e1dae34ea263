"""Type aliases shared by the whole package."""

from os import PathLike
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
FilePath = str | PathLike[str]
