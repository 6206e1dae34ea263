"""Reading and checking what the user typed."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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
        raise ValueError(f"{str(out)!r} is already used by this command. Choose another name.")
    out.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out.parent).close()


def recipe_chain(source: str | Path) -> "Chain":
    from rba_gym.recipes.chain import Chain
    from rba_gym.recipes.schema import Recipe

    return Chain(Recipe.load(source))


def is_recipe(source: str) -> bool:
    return source.lower().endswith(".toml")
