"""The labelling page: on its own, or as the labeller of `refine` and `grow`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from fastapi import FastAPI, Query
from pydantic import BaseModel, Field, StringConstraints

from rba_gym.app.answers import Answers, question_id
from rba_gym.app.desks import ChoosingDesk, Desk, RelayDesk
from rba_gym.app.media import Media
from rba_gym.app.server import page_app, serving
from rba_gym.arrays import FilePath
from rba_gym.data.clips import Clip, Clips
from rba_gym.data.environments import EnvSource, opened_env
from rba_gym.data.labels import Labels, Question
from rba_gym.data.layout import Layout

Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=80, pattern=r"^\P{C}*$")]


class _Answer(BaseModel):
    """With "order", the clips are listed strongest first."""

    attribute: Annotated[Name, Field(min_length=1)]
    clips: list[str] = Field(min_length=2, max_length=8)
    answer: Literal["a", "b", "tie", "unsure", "order"] = "unsure"


def labelling_app(desk: Desk, media: Media) -> FastAPI:
    app = page_app("label", media)

    @app.get("/api/status")
    def status(attribute: Name = "") -> dict[str, Any]:
        return desk.status(attribute)

    @app.get("/api/question")
    def question(attribute: Name = "", size: Annotated[int, Query(ge=2, le=8)] = 2) -> Any:
        found = desk.question(attribute, size)
        return found and {"attribute": found[0], "clips": found[1]}

    @app.post("/api/answer")
    def answer(given: _Answer) -> dict[str, Any]:
        if len(set(given.clips)) < len(given.clips) or not all(x in media for x in given.clips):
            raise ValueError("These are not this page's clips. Reload it.")
        pairs = zip(given.clips, given.clips[1:], strict=False)
        rows: Any = [(given.attribute, a, b, given.answer) for a, b in pairs]
        if given.answer == "order":
            rows = Labels.from_ranking(given.attribute, given.clips).pairs
        kept = desk.answers.add(question_id(given.attribute, given.clips), rows)
        desk.changed(given.attribute)
        return {"kept": kept}

    @app.post("/api/undo")
    def undo(given: _Answer) -> dict[str, Any]:
        desk.answers.remove(question_id(given.attribute, given.clips))
        desk.changed(given.attribute)
        return {}

    @app.get("/api/problem")
    def problem() -> str:
        return media.problem

    return app


@contextmanager
def labelling_page(
    clips: Clips,
    attributes: Sequence[str],
    earlier: Labels,
    env: EnvSource | None,
    out: Path,
    port: int,
    browse: bool,
    first: Sequence[Question] = (),
) -> Iterator[str]:
    """Serve the page, and yield its address."""
    if env:
        with opened_env(env) as world:
            theirs = Layout.of_space(world.observation_space)
        if not clips.observation_layout.accepts(theirs):
            raise ValueError(
                f"The clips' observations ({clips.observation_layout}) are not the environment's "
                f"({theirs}). Give the one that they were recorded in, or none."
            )
    with (
        closing(ChoosingDesk(clips, attributes, Answers(out), earlier, first)) as desk,
        closing(Media(env)) as media,
    ):
        media.add(clips)
        with serving(labelling_app(desk, media), port, out, browse) as address:
            yield address


class BrowserLabeller:
    """A labeller that asks a person, on a page that is open inside its `with` block.

    Args:
        env: for videos.
        out: every answer is kept here, and a question that it already answers is not asked again.

    Attributes:
        address: the page's.
    """

    def __init__(
        self,
        env: EnvSource | None = None,
        out: FilePath = "answers.csv",
        port: int = 0,
        browse: bool = True,
    ) -> None:
        self._desk, self._env, self.address = RelayDesk(Answers(Path(out))), env, ""
        self._serving = partial(serving, port=port, out=Path(out), browse=browse)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._media = stack.enter_context(closing(Media(self._env)))
            app = labelling_app(self._desk, self._media)
            self.address = stack.enter_context(self._serving(app))
            self._stack = stack.pop_all()
        print(f"Answer at {self.address}")
        return self

    def __exit__(self, *_: object) -> None:
        self.address = ""
        self._stack.close()

    def see(self, clips: Clips) -> None:
        """Learn of the clips that the next questions come from, whose episodes videos replay."""
        self._check_open()
        self._media.add(clips)

    def __call__(self, attribute: str, a: Clip, b: Clip) -> str | None:
        self._check_open()
        if a.id not in self._media or b.id not in self._media:
            self._media.add(
                Clips([a, b][: 1 + (a.id != b.id)], Layout.of_values([a.observations]), None)
            )
        return "tie" if a.id == b.id else self._desk.ask(attribute, a.id, b.id)

    def _check_open(self) -> None:
        if not self.address:
            raise ValueError("The page is not open. Use `with BrowserLabeller(...) as labeller:`.")
