"""Where the labelling page's questions come from."""

import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, Protocol

import numpy as np

from rba_gym.app.answers import Answers, question_id
from rba_gym.attributes.choosing import Chooser
from rba_gym.attributes.images import pretrain_encoders
from rba_gym.data.clips import Clips
from rba_gym.data.labels import UNSURE, Label, Labels, Question

_REMEMBERED = 40


class Desk(Protocol):
    answers: Answers

    def status(self, attribute: str) -> dict[str, Any]:
        """The attributes, whether the user may choose among them, and this one's progress."""

    def question(self, attribute: str, size: int) -> tuple[str, list[str]] | None:
        """An attribute and the ids of the clips to compare."""

    def changed(self, attribute: str) -> None:
        """An answer has been added or removed."""


class ChoosingDesk:
    """Asks the `first` questions and then its own, and refits in the background as answers come."""

    def __init__(
        self,
        clips: Clips,
        attributes: Sequence[str],
        answers: Answers,
        earlier: Labels,
        first: Sequence[Question],
    ) -> None:
        self.answers, self._clips, self._earlier, self._first = answers, clips, earlier, first
        clips.reference()  # Too few clips are an error now, not at the first question.
        known = earlier + answers.labels() + Labels(tuple(Label(*x, UNSURE) for x in first))
        known.check_among(clips.ids)
        if any(part.is_image for part in clips.observation_layout.fields):
            self._clips = pretrain_encoders(clips, np.random.default_rng(0)).as_vectors(clips)
        self._choosers: dict[str, Chooser] = {}
        self._spellings: dict[str, str] = {}
        self._offered: list[tuple[str, frozenset[str]]] = []
        self._thread, self._lock = ThreadPoolExecutor(1), threading.RLock()
        self._refits: dict[str, Future[None]] = {}
        for name in (*known.attributes, *attributes):
            self._usual(name)

    def status(self, attribute: str) -> dict[str, Any]:
        attribute = attribute and self._usual(attribute)
        counts = Counter(
            label.attribute.casefold() for label in self._earlier + self.answers.labels()
        )
        listed = [(name, counts[key]) for key, name in list(self._spellings.items())]
        status: dict[str, Any] = {"attributes": listed, "free": True}
        if attribute:
            progress, refit = self._choosers[attribute].progress, self._refits[attribute]
            fault = refit.done() and not refit.cancelled() and refit.exception()
            status |= {**asdict(progress), "settled": progress.settled, "fault": str(fault or "")}
        return status

    def question(self, attribute: str, size: int) -> tuple[str, list[str]] | None:
        if not attribute:
            return None
        with self._lock:
            attribute = self._usual(attribute)
            chooser, answered = self._choosers[attribute], self.answers.questions(attribute)
            answered |= {frozenset(x[1:3]) for x in self._earlier if x.attribute == attribute}
            # What a tab already holds is offered again only when nothing else is left.
            offered = {group for name, group in self._offered if name == attribute}
            taken, key = answered | offered, attribute.casefold()
            given = ([a, b] for name, a, b in self._first if size == 2 and name.casefold() == key)
            ids = next((pair for pair in given if frozenset(pair) not in taken), None)
            if not (ids := ids or chooser.choose(size, taken) or chooser.choose(size, answered)):
                return None
            self._offered = [*self._offered[-_REMEMBERED:], (attribute, frozenset(ids))]
            return attribute, ids

    def changed(self, attribute: str) -> None:
        with self._lock:
            attribute = self._usual(attribute)
            chooser = self._choosers[attribute]

            def refit() -> None:
                labels = self._earlier + self.answers.labels()
                own = (x for x in labels if x.attribute.casefold() == attribute.casefold())
                chooser.learn(Labels(tuple(own)).respelled())

            if attribute in self._refits:
                self._refits[attribute].cancel()
            self._refits[attribute] = self._thread.submit(refit)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _usual(self, attribute: str) -> str:
        """The attribute's name as it was first spelled. A new one is added."""
        with self._lock:
            if (key := attribute.casefold()) not in self._spellings:
                self._spellings[key], self._choosers[attribute] = (
                    attribute,
                    Chooser(self._clips, None),
                )
                self.changed(attribute)
            return self._spellings[key]


class RelayDesk:
    """Passes on one question at a time from a program, which waits for the answer."""

    def __init__(self, answers: Answers) -> None:
        self.answers, self._arrived = answers, threading.Event()
        self._waiting: tuple[str, list[str]] | None = None

    def ask(self, attribute: str, a: str, b: str) -> str | None:
        """An answer that is already in the file is not asked for again."""
        self._waiting = attribute, [a, b]
        while not (rows := self.answers.of(question_id(attribute, [a, b]))):
            self._arrived.wait(0.2)
            self._arrived.clear()
        self._waiting, (_, first, _, stronger) = None, rows[0]
        swapped = {"a": "b", "b": "a"} if first != a else {}
        return None if stronger == UNSURE else swapped.get(stronger, stronger)

    def status(self, attribute: str) -> dict[str, Any]:
        return {"attributes": [], "free": False, "labels": len(self.answers.labels())}

    def question(self, attribute: str, size: int) -> tuple[str, list[str]] | None:
        waiting = self._waiting
        return None if waiting and self.answers.of(question_id(*waiting)) else waiting

    def changed(self, attribute: str) -> None:
        self._arrived.set()
