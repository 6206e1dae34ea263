"""The commands that ask a person."""

import shlex
import threading
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import rba_gym
from rba_gym.cli.arguments import (
    archives_and_tables,
    check_output,
    environment,
    listed,
    read_clips_and_labels,
)
from rba_gym.cli.display import say
from rba_gym.cli.options import app

Port = Annotated[int, Option(min=0, max=65535, help="The page's port; 0 for any free one.")]
Browse = Annotated[bool, Option(help="Open the page in a browser.")]


@app.command()
def label(
    files: Annotated[
        list[Path],
        Argument(help="Clips, then any earlier label CSVs. Their blank rows are asked first."),
    ],
    attribute: Annotated[list[str] | None, Option(help="Such as speed,bounce.")] = None,
    env: Annotated[str | None, Option(help="An id or a recipe, to replay clips as videos.")] = None,
    out: Annotated[Path, Option(help="The label file. The same one resumes.")] = Path("labels.csv"),
    port: Port = 8765,
    browse: Browse = True,
) -> None:
    """Compare clips on a page in your browser."""
    from rba_gym.app.labelling import labelling_page
    from rba_gym.data.labels import open_questions

    check_output(out, *files)
    clips, earlier = read_clips_and_labels(files, labelled=False)
    names = listed(attribute) or []
    first = [row for table in archives_and_tables(files)[1] for row in open_questions(table)]
    _serve(labelling_page(clips, names, earlier, environment(env), out, port, browse, first))
    say(f"The labels are in {out}")


@app.command()
def steer(
    agent: Annotated[str, Argument(help="An agent trained with no target, or a shipped name.")],
    out: Annotated[
        Path | None, Option(help="A folder for the session and clips; runs/steer/NAME by default.")
    ] = None,
    env: Annotated[str | None, Option(help="An id or a recipe, if the agent names none.")] = None,
    web: Annotated[bool, Option(help="Steer on a page instead of in the terminal.")] = False,
    port: Port = 8766,
    browse: Browse = True,
) -> None:
    """Reach a target by saying "more" and "less". The same --out resumes."""
    from rba_gym.cli.terminal import SESSION, steer_in_terminal
    from rba_gym.data.video import Camera

    loaded = rba_gym.Agent.load(agent, environment(env))
    session = (out or Path("runs/steer", Path(agent).stem)) / SESSION
    resumed = session.exists()
    steering = rba_gym.Steering.load(session, loaded) if resumed else rba_gym.Steering(loaded)
    if web:
        from rba_gym.app.steering import steering_page

        _serve(steering_page(steering, loaded.env, session, port, browse))
    else:
        with Camera(loaded.env) as camera:
            steer_in_terminal(steering, camera, session.parent)
    target = ",".join(f"{name}={value:.3f}" for name, value in steering.target.items())
    check = ["rba-gym", "evaluate", agent, "--target", target, *(["--env", env] if env else [])]
    say(f"\nTo check this agent there: {shlex.join(check)}\nTo train another: {steering.python()}")


def _serve(page: AbstractContextManager[str]) -> None:
    with page as address, suppress(KeyboardInterrupt):
        say(f"Open {address} and stop with Ctrl-C. Everything is saved as you go.")
        while not threading.Event().wait(1):
            pass
