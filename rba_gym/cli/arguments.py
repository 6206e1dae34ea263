"""Reading and checking what the user typed."""

import operator
import tempfile
import zipfile
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

from rba_gym.recipes import is_recipe

if TYPE_CHECKING:
    from rba_gym.data.clips import Clips
    from rba_gym.data.environments import EnvSource
    from rba_gym.data.labels import Labels
    from rba_gym.recipes.chain import Chain


def parse_target(settings: list[str] | None) -> dict[str, float] | None:
    """From ["speed=0.8,bounce=0.2", ...]."""
    target = {}
    for setting in (part for text in settings or [] for part in text.split(",")):
        name, _, value = setting.rpartition("=")
        try:
            target[name.strip()] = float(value)
        except ValueError:
            name = ""
        if not name:
            raise ValueError(f"Cannot read the target {setting!r}. Write it like speed=0.8.")
    return target or None


def check_output(out: Path, *inputs: Path | str | None) -> None:
    """Fail now, not after the work, if `out` cannot be written or would replace an input."""
    if out.is_dir():
        raise ValueError(f"{str(out)!r} is a folder. Give a file name, such as {out / 'out.rba'}.")
    if any(out.resolve() == Path(path).resolve() for path in inputs if path):
        raise ValueError(
            f"{str(out)!r} is already used by this command, and would be replaced. Give the "
            "output another name, as with --out."
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out.parent).close()


def archives_and_tables(files: list[Path]) -> tuple[list[Path], list[Path]]:
    for path in files:
        path.stat()
    archives = [path for path in files if path == files[0] or zipfile.is_zipfile(path)]
    return archives, [path for path in files if path not in archives]


def read_clips_and_labels(files: list[Path], labelled: bool = True) -> tuple["Clips", "Labels"]:
    """Merge the archives into clips and the other files into labels."""
    from rba_gym.data.clips import Clips
    from rba_gym.data.labels import Labels

    archives, tables = archives_and_tables(files)
    if labelled and not tables:
        raise ValueError("There is no label file. Give one after the clips, saved as CSV.")
    labels = reduce(operator.add, map(Labels.read_csv, tables), Labels()).respelled()
    return reduce(operator.add, map(Clips.load, archives)), labels


def recipe_chain(source: str | Path) -> "Chain":
    from rba_gym.recipes.chain import Chain
    from rba_gym.recipes.schema import Recipe

    return Chain(Recipe.load(source))


def environment(source: str | None) -> "EnvSource | None":
    """From an id or a recipe's path."""
    from rba_gym.data.environments import make_env
    from rba_gym.recipes.schema import Recipe

    env = Recipe.load(source).env if source and is_recipe(source) else source
    if env:
        make_env(env).close()  # A wrong id is an error now, not a missing video later.
    return env


def listed(values: list[str] | None) -> list[str] | None:
    """From ["ppo,sac", "td3"]."""
    return [part.strip() for text in values or [] for part in text.split(",")] or None
