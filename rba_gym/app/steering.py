"""The steering page."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from rba_gym.app.media import Media
from rba_gym.app.server import page_app, serving
from rba_gym.data.clips import Clips
from rba_gym.data.environments import EnvSource
from rba_gym.data.layout import Layout
from rba_gym.steering.session import Steering


class _Turn(BaseModel):
    """`state` is what the tab was showing. One of the other fields says what to do."""

    state: str
    remarks: dict[str, str] | str | None = None
    target: dict[str, float] | None = None
    undo: bool = False


def steering_app(steering: Steering, media: Media, out: Path) -> FastAPI:
    app, lock = page_app("steer", media), threading.Lock()

    def name_of_state() -> str:
        return repr(
            [(turn.remarks, turn.chosen) for turn in steering.history[-3:]]
            + [len(steering.history)]
        )

    def view(message: str | None = None) -> dict[str, Any]:
        clip = steering.behaviour()
        if clip.id not in media:
            media.add(Clips([clip], Layout(steering.model.inputs.observations.fields), None))
        described = steering.model.descriptions
        return {
            "state": name_of_state(),
            "clip": clip.id,
            "attributes": [[name, described[name], x] for name, x in steering.target.items()],
            "history": [asdict(turn) for turn in steering.history],
            "notes": [*filter(None, [message]), *steering.notes],
            "python": steering.python(),
        }

    @app.get("/api/state")
    def state() -> dict[str, Any]:
        with lock:
            return view()

    @app.post("/api/turn")
    def turn(given: _Turn) -> dict[str, Any]:
        with lock:
            if given.state != name_of_state():
                return view("The session had already moved on. This is where it stands.")
            if given.undo:
                steering.undo()
            elif given.target is not None:
                steering.set(given.target)
            elif question := steering.feedback(given.remarks or {}).question:
                return {**view(question), "unclear": True}
            steering.save(out)
            return view()

    return app


@contextmanager
def steering_page(
    steering: Steering, env: EnvSource, out: Path, port: int, browse: bool
) -> Iterator[str]:
    """Serve the page, and yield its address."""
    with (
        closing(Media(env)) as media,
        serving(steering_app(steering, media, out), port, out, browse) as address,
    ):
        yield address
