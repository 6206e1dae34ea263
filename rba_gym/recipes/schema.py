"""The recipe file: its sections, and reading it."""

import pkgutil
import runpy
import tomllib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError, model_validator

from rba_gym.arrays import FilePath
from rba_gym.data.environments import NamedEnv

_FORMAT_VERSION = 1
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Environment(_Section):
    id: str
    options: dict[str, Any] = {}
    success: str | None = None


class Corpus(_Section):
    policies: list[str] = []
    native_training_steps: int = Field(default=0, ge=0)
    snapshots: Count = 10
    vary: float = Field(default=0.0, ge=0)
    episodes: Count = 100
    window: Count | None = None
    noise: list[Annotated[float, Field(ge=0)]] = Field(default=[0.0], min_length=1)


class Widening(_Section):
    steps: Count = 300_000
    episodes: Count = 100
    labels: Count = 60


class Attribute(_Section):
    description: str = ""
    unit: str = ""
    info: str | None = None
    measure: str | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.info is None) == (self.measure is None):
            raise ValueError("give either `info` or `measure`")
        return self


class Labelling(_Section):
    per_attribute: Count = 200
    tie_margin: Share = 0.02
    mistake_rate: float = Field(default=0.0, ge=0, lt=0.5)


class Training(_Section):
    algorithm: str = "ppo"
    steps: Count = 500_000
    settings: str | None = None
    reward: str = "tracking"
    observe_target: bool = False
    from_corpus: bool = False
    targets: list[dict[str, Share]] = []


class Recipe(_Section):
    """Everything needed to go from an environment to judged agents. See docs/recipes.md."""

    version: int = Field(default=_FORMAT_VERSION, ge=1, le=_FORMAT_VERSION)
    environment: Environment
    corpus: Corpus = Corpus()
    widening: Widening | None = None
    attributes: dict[str, Attribute] = Field(min_length=1)
    labels: Labelling = Labelling()
    training: Training = Training()
    _folder: Path = PrivateAttr(Path())

    @model_validator(mode="after")
    def _targets_name_attributes(self) -> Self:
        for target in self.training.targets:
            if not target or set(target) - set(self.attributes):
                raise ValueError(f"the target {target} must name some of {list(self.attributes)}")
        return self

    @classmethod
    def load(cls, path: FilePath) -> "Recipe":
        try:
            recipe = cls.model_validate(read_toml(path))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ValueError(f"Correct the recipe {str(path)!r}: {'; '.join(faults)}.") from None
        recipe._folder = Path(path).resolve().parent
        return recipe

    def path(self, name: str) -> Path:
        return self._folder / name

    @property
    def env(self) -> NamedEnv:
        return NamedEnv(self.environment.id, self.environment.options)

    def resolver(self) -> Callable[[str], Any]:
        """Finds "package.module:name", or "file.py:name" beside the recipe. Each file runs once."""
        run = cache(runpy.run_path)

        def resolve(reference: str) -> Any:
            file, _, name = reference.rpartition(":")
            try:
                if file.endswith(".py"):
                    return run(str(self.path(file)))[name]
                return pkgutil.resolve_name(reference)
            except (ImportError, AttributeError, KeyError, ValueError, OSError) as error:
                raise ValueError(
                    f"The recipe names {reference!r}, which was not found ({error!r}). Write "
                    "'package.module:name', or 'file.py:name' for a file beside the recipe."
                ) from error

        return resolve


def read_toml(path: FilePath) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{str(path)!r} is not valid TOML in UTF-8: {error}.") from error
