"""The application, and the options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Shape an RL agent's behaviour by ranking clips instead of writing a reward.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Source = Annotated[str, Argument(help="An environment id, or a recipe (.toml).")]
Seed = Annotated[int, Option(min=0, help="Seeds everything random.")]
Folder = Annotated[Path, Option(help="The folder to write to.")]
File = Annotated[Path, Option(help="The file to write.")]
Steps = Annotated[int | None, Option(min=1, help="Environment steps for each agent.")]
TargetText = Annotated[list[str] | None, Option(help="Strengths, such as speed=0.8,effort=0.2.")]
