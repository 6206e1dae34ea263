"""`Steering`: one user's way from remarks to a target."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from rba_gym.arrays import Array, FilePath
from rba_gym.attributes.targets import Target, Targets, checked_target
from rba_gym.data.clips import Clip
from rba_gym.steering.behaviours import Library, Live
from rba_gym.steering.beliefs import Belief, Bisection, Posterior
from rba_gym.steering.language import Unclear, interpret
from rba_gym.steering.remarks import GRADES, checked_remarks
from rba_gym.storage import Format

if TYPE_CHECKING:
    from rba_gym.agents.agent import Agent

_FORMAT = Format("steering", 1)
_METHODS: dict[str, Callable[[], Belief]] = {"belief": Posterior, "bisection": Bisection}
_AT_THE_END, _OUT_OF_REACH = 0.02, 0.1


@dataclass(frozen=True)
class Round:
    """One turn.

    Attributes:
        shown: the scores of the behaviour that it was about.
        remarks, chosen: what was said, or else the strengths that were set directly.
        text: the user's own words, if any.
    """

    shown: list[float]
    remarks: dict[str, str] = field(default_factory=dict)
    chosen: dict[str, float] = field(default_factory=dict)
    text: str = ""


@dataclass(frozen=True)
class Reply:
    """What was understood. With a `question`, nothing was, and nothing has changed."""

    remarks: dict[str, str]
    question: str | None = None


class Steering:
    """Finds the target that a user has in mind, from remarks on what they are shown.

    Args:
        source: an agent that takes any target, its path or shipped name, or a `Library`.
        method: "belief", or the paper's "bisection". A library of the `local` reward moves from
            anchor to anchor instead.

    Attributes:
        history: the rounds so far.
    """

    def __init__(
        self, source: "Agent | Library | FilePath", method: str = "belief", seed: int = 0
    ) -> None:
        if method not in _METHODS:
            raise ValueError(f"Unknown method {method!r}. Use one of {list(_METHODS)}.")
        if isinstance(source, str | PathLike):
            from rba_gym.agents.agent import Agent

            source = Agent.load(source)
        self.source = source if isinstance(source, Library) else Live(source, seed)
        self.model, self.method = self.source.model, method
        self._anchored = isinstance(source, Library) and source.reward == "local"
        self._knots = np.sort(self.model.reference_scores, axis=0)
        self._knot_places = self._places(self._knots)
        self._clip: Clip | None
        self._earlier_clips: list[Clip | None]
        self._replay([])

    @property
    def target(self) -> dict[str, float]:
        """The present best guess, ready for a wrapper or an agent."""
        if self._anchored:
            return self.model.strengths(self.behaviour())
        return self.model.targets_at(self._scores()[None])[0]

    @property
    def notes(self) -> list[str]:
        """Any wishes that lie beyond what can be done. Some show only after `behaviour()`."""
        notes, said = [], self.history[-1].remarks if self.history else {}
        wanted, seen = self._scores(), self._seen()
        for column, name in enumerate(self.model.attributes):
            way = np.sign(GRADES[said.get(name, "ok")])
            if way and way * (self.history[-1].shown[column] - (way > 0)) > -_AT_THE_END:
                end = "most" if way > 0 else "least"
                notes.append(f"That is already the {end} {name} that any clip has shown.")
            elif abs(wanted[column] - seen[column]) > _OUT_OF_REACH and not self._anchored:
                got, asked = self.model.targets_at(np.array([seen, wanted]))
                rest = " with the rest as they are" if len(asked) > 1 else ""
                notes.append(
                    f"The {name} of {asked[name]:.2f} is out of reach{rest}. "
                    f"The nearest behaviour has {got[name]:.2f}."
                )
        return notes

    def behaviour(self) -> Clip:
        """The episode to show now. The next remarks are taken to be about it."""
        if self._clip is None:
            start = dict.fromkeys(self.model.attributes, 0.5)
            self._clip = self.source.show(start if self._anchored else self.target, self._costs)
        return self._clip

    def feedback(self, remarks: Mapping[str, str] | str) -> Reply:
        """Take in {"speed": "much more", "bounce": "ok"}, or a sentence that says as much."""
        text = remarks if isinstance(remarks, str) else ""
        try:
            said = (
                interpret(remarks, self.model.descriptions) if isinstance(remarks, str) else remarks
            )
        except Unclear as doubt:
            return Reply({}, str(doubt))
        said = checked_remarks(self.model.attributes, said)
        self._play(Round(self._seen().tolist(), said, text=text))
        return Reply(said)

    def set(self, target: Target) -> None:
        """Go straight to these strengths. Later remarks search around them."""
        self._play(Round(self._seen().tolist(), chosen=checked_target(self.model, target)))

    def undo(self) -> None:
        if not self.history:
            raise ValueError("There is nothing to undo.")
        clips = self._earlier_clips[:]
        self._replay(self.history[:-1])
        self._clip, self._earlier_clips = clips[-1] or self._clip, clips[:-1]

    def python(self) -> str:
        """The line that uses the target reached."""
        target = {name: round(value, 3) for name, value in self.target.items()}
        return f"env = rba_gym.RBARewardWrapper(env, model, {target!r})"

    def save(self, path: FilePath) -> None:
        rounds = [asdict(turn) for turn in self.history]
        _FORMAT.save(path, {"scale": self._scale(), "method": self.method, "rounds": rounds}, {})

    @classmethod
    def load(cls, path: FilePath, source: "Agent | Library | FilePath") -> "Steering":
        """Resume a saved session, on the same source or another with the same model."""
        scale, method, rounds = _FORMAT.read(
            path, lambda h, _: (h["scale"], h["method"], [Round(**turn) for turn in h["rounds"]])
        )
        with _FORMAT.blaming(path):
            _METHODS[method]
        steering = cls(source, method)
        if scale != steering._scale():
            raise ValueError(
                f"{str(path)!r} is a session on another model. Give its agent, or start afresh "
                "in another place (--out)."
            )
        with _FORMAT.blaming(path):
            steering._replay(rounds)
        return steering

    def _replay(self, rounds: list[Round]) -> None:
        self._beliefs = [_METHODS[self.method]() for _ in self.model.attributes]
        self.history: list[Round] = []
        self._clip, self._earlier_clips = None, []
        for turn in rounds:
            self._play(turn)

    def _play(self, turn: Round) -> None:
        anchor = self.behaviour() if self._anchored else None
        shown = self._places(np.array([turn.shown]))[0]
        chosen = self._places(Targets.of(self.model, [turn.chosen]).scores)[0]
        for column, name in enumerate(self.model.attributes):
            if name in turn.remarks:
                self._beliefs[column].hear(GRADES[turn.remarks[name]], shown[column])
            if name in turn.chosen:
                self._beliefs[column].settle(chosen[column])
        self.history.append(turn)
        self._earlier_clips.append(self._clip)
        if anchor and isinstance(self.source, Library):
            self._clip = self.source.step_from(anchor, turn.remarks, turn.chosen)
        elif turn.chosen or set(turn.remarks.values()) != {"ok"}:
            self._clip = None

    def _costs(self, scores: Array) -> Array:
        """[N] for [N, A] scores: the distance from the target, and more for going the wrong way."""
        costs: Array = np.linalg.norm(scores - self._scores(), 4, axis=1)
        if self.method == "belief" and self.history:
            last = self.history[-1]
            ways = np.sign([GRADES[last.remarks.get(name, "ok")] for name in self.model.attributes])
            costs += 0.05 * ((ways * (scores - last.shown) <= 0) & (ways != 0)).sum(axis=1)
            for turn in self.history:
                if set(turn.remarks.values()) - {"ok"}:  # It has been turned down once already.
                    costs += 0.05 * np.isclose(scores, turn.shown).all(axis=1)
        return costs

    def _seen(self) -> Array:
        """[A] the scores of what was shown, or else of the target, if the caller showed that."""
        seen: Array = self._scores() if self._clip is None else self.model.scores(self._clip)[0]
        return seen

    def _places(self, scores: Array) -> Array:
        if self.method == "bisection":
            return scores
        places: Array = (scores + self.model.scale.strengths(scores)) / 2
        return places

    def _scores(self) -> Array:
        """[A] the scores at the beliefs' places."""
        lines: Any = zip(self._beliefs, self._knot_places.T, self._knots.T, strict=True)
        return np.array([np.interp(belief.place, places, x) for belief, places, x in lines])

    def _scale(self) -> str:
        content = repr(self.model.attributes).encode() + self.model.reference_scores.tobytes()
        return hashlib.sha256(content).hexdigest()
