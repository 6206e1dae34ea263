"""The fitted model: everything needed to score behaviour, in one pickle-free file."""

import base64
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, overload

import numpy as np

from rba_gym.arrays import Array, FilePath
from rba_gym.attributes.images import EncodedLayout
from rba_gym.attributes.inputs import Inputs
from rba_gym.attributes.networks import Layers
from rba_gym.attributes.scale import RankScale
from rba_gym.attributes.terms import RunningScores, Terms
from rba_gym.data.clips import Clip, Clips, Ending
from rba_gym.data.layout import Layout
from rba_gym.storage import Format, Header, atomic_write, locate, under_prefix, with_prefix

_FORMAT = Format("model", 2)
SHIPPED = Path(__file__).parents[1] / "models"
_EMBEDDED = "data:application/x-rba-model;base64,"


@dataclass(frozen=True)
class AttributeReport:
    """How one attribute's fit went.

    Attributes:
        agreement: the share of held-out labels, ties aside, that the model orders correctly.
        mistake_rate: the estimated share of wrong labels.
        inputs: what the attribute is computed from, most important first.
        description: what more of it means, in words. Steering by text reads it.
    """

    labels: int
    agreement: float
    mistake_rate: float
    inputs: list[str]
    description: str = ""


@dataclass(frozen=True)
class Timing:
    """What the corpus says about time.

    Attributes:
        episodic: whether an episode is judged once, at its end, instead of at each step.
        clip_steps: the usual length of a clip.
        episode_steps: the shortest, usual and longest episode that did not fail.
        terminates: whether those episodes end by termination; None if unknown or mixed.
        falls: whether the task is to last, and some of the corpus's episodes end early.
    """

    episodic: bool
    clip_steps: float
    episode_steps: list[float]
    terminates: bool | None
    falls: bool = False

    def finished(self, ending: Ending | None) -> bool:
        """Whether an episode did its task: as reported, or else if it ended as the corpus's do."""
        if ending is None:
            return True
        if ending.success is not None:
            return ending.success
        return self.terminates is None or ending.terminated == self.terminates

    def finished_each(self, episodes: Clips) -> Array:
        """[len(episodes)]"""
        return np.array([self.finished(clip.ending) for clip in episodes])


@dataclass(frozen=True, eq=False, repr=False)
class AttributeModel:
    """Learned attributes. Get one from `fit` or `load`.

    A *score* is an attribute's weighted sum of terms, scaled so that the reference clips run
    from 0 to 1. A *strength* is a score's rank among those clips.

    Attributes:
        members: [M, K, A] each ensemble member's weights on the terms, of which the last is 1.
        shares: [M, A] each member's share of the vote.
        reference_scores: [N, A]
        settling: [2, A] see `hindsight.fit_settling`.
        extras: arrays that reward plugins keep with the model, under "<plugin>/<name>".
    """

    report: Mapping[str, AttributeReport]
    inputs: Inputs
    timing: Timing
    terms: Terms
    members: Array
    shares: Array
    reference_ids: tuple[str, ...]
    reference_scores: Array
    settling: Array
    guide: Layers
    extras: Mapping[str, Array] = field(default_factory=dict)

    @cached_property
    def attributes(self) -> tuple[str, ...]:
        return tuple(self.report)

    @cached_property
    def descriptions(self) -> dict[str, str]:
        """Each attribute's description, or else its name as words."""
        return {x: r.description or x.replace("_", " ") for x, r in self.report.items()}

    @cached_property
    def scale(self) -> RankScale:
        return RankScale(self.reference_scores)

    @cached_property
    def reference_strengths(self) -> Array:
        """[N, A]"""
        return self.scale.strengths(self.reference_scores).clip(0, 1)

    @cached_property
    def _weights(self) -> Array:
        return vote(self.members, self.shares)

    @overload
    def strengths(self, clips: Clip) -> dict[str, float]: ...
    @overload
    def strengths(self, clips: Clips) -> dict[str, Array]: ...
    def strengths(self, clips: Clip | Clips) -> dict[str, float] | dict[str, Array]:
        """Each attribute's [len(clips)] strengths, which pass 0 or 1 beyond the reference clips.

        For a single clip the result is a target: plain floats, limited to [0, 1].
        """
        strengths = self.scale.strengths(self.scores(clips)).round(9)
        if isinstance(clips, Clip):
            return dict(zip(self.attributes, strengths[0].clip(0, 1).tolist(), strict=True))
        return dict(zip(self.attributes, strengths.T, strict=True))

    def scores(self, clips: Clip | Clips) -> Array:
        """[len(clips), A]"""
        return self._pooled(clips) @ self._weights

    def votes(self, clips: Clips) -> Array:
        """[M, len(clips), A] the scores by each of the ensemble's members."""
        return self._pooled(clips) @ self.members

    def disagreement(self, clips: Clips) -> dict[str, Array]:
        """[len(clips)] the standard deviation of each score over the ensemble's members."""
        return dict(zip(self.attributes, np.std(self.votes(clips), axis=0).T, strict=True))

    def levels(self, scores: Array) -> Array:
        """[N, A] running scores to hold so that an episode, start included, averages `scores`."""
        levels: Array = scores + self.settling[0] + self.settling[1] * scores
        return levels

    def targets_at(self, scores: Array) -> list[dict[str, float]]:
        """The targets that stand for [N, A] scores, as nearly as the reference allows."""
        strengths = self.scale.strengths(scores).clip(0, 1).tolist()
        return [dict(zip(self.attributes, row, strict=True)) for row in strengths]

    def sample_target(self, rng: np.random.Generator) -> dict[str, float]:
        """The strengths of a random reference clip: a target that is known to be reachable."""
        return dict(
            zip(self.attributes, rng.choice(self.reference_strengths).tolist(), strict=True)
        )

    def reference_in(self, clips: Clips) -> Clips:
        """This model's reference clips, out of a collection that includes them."""
        if not set(self.reference_ids) <= set(clips.ids):
            raise ValueError("The model was fitted on other clips. Give the ones that `fit` got.")
        reference: Clips = clips[self.reference_ids]
        return reference

    def running_scores(self, rows: int) -> RunningScores:
        """A tracker of the scores of `rows` episodes in progress."""
        # This exponential mean has the same variance as a plain mean over one clip.
        memory = 1.0 if self.timing.episodic else 1 - 2 / (self.timing.clip_steps + 1)
        used = np.append(self._weights[:-1].any(axis=1), True)
        return RunningScores(self.inputs, self.terms[used], self._weights[used], memory, rows)

    def check_layouts(self, source: str, observations: Layout, actions: Layout | None) -> None:
        """Refuse data that is not from the spaces that the model was fitted on."""
        for kind, ours, theirs in (
            ("observation", self.inputs.observations, observations),
            ("action", self.inputs.actions, actions),
        ):
            if ours and theirs and not ours.accepts(theirs):
                raise ValueError(
                    f"The model was fitted on another {kind} space ({ours}) than that of {source} "
                    f"({theirs}). Fit a model on clips from this space, or apply wrappers that "
                    "change it outside rba_gym's."
                )
            if ours and theirs and ours.fields[0].categories and theirs.width > 2 * ours.width:
                warnings.warn(
                    f"The model's clips showed {ours.width} {kind} values, and {source} has "
                    f"{theirs.width}. Check that they are from the same environment.",
                    stacklevel=4,
                )

    def _pooled(self, clips: Clip | Clips) -> Array:
        """[len(clips), K]"""
        if isinstance(clips, Clip):
            actions = None if clips.actions is None else [clips.actions]
            clips = Clips.from_arrays([clips.observations], actions)
        if not isinstance(clips, Clips):
            raise TypeError(
                f"Give a Clip or Clips, not a {type(clips).__name__}: see Clips.from_arrays."
            )
        self.check_layouts("the clips", clips.observation_layout, clips.action_layout)
        if not clips.action_layout:
            for name, report in self.report.items():
                if any(x.lstrip("Δ").startswith("action") for x in report.inputs):
                    raise ValueError(
                        f"{name!r} is computed from actions, and these clips have none. Record "
                        "them with actions, or fit on `clips.without_actions()`."
                    )
        return self.terms.of_clips(self.inputs, clips)

    def save(self, path: FilePath) -> None:
        with atomic_write(path) as file:
            file.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        header = {
            "report": {name: asdict(report) for name, report in self.report.items()},
            "observations": self.inputs.observations.to_json(),
            "actions": self.inputs.actions.to_json() if self.inputs.actions else None,
            "timing": asdict(self.timing),
            "reference_ids": self.reference_ids,
        }
        arrays = {
            **with_prefix("terms", asdict(self.terms)),
            "members": self.members,
            "shares": self.shares,
            "reference_scores": self.reference_scores,
            "settling": self.settling,
            **with_prefix("encoders", getattr(self.inputs.observations, "encoders", {})),
            **with_prefix("guide", self.guide),
            **with_prefix("extras", self.extras),
        }
        return _FORMAT.to_bytes(header, arrays)

    @cached_property
    def uri(self) -> str:
        """The whole model as a string that `load` reads, so that a JSON spec can hold it."""
        return _EMBEDDED + base64.b64encode(self.to_bytes()).decode()

    def __deepcopy__(self, memo: dict[int, Any]) -> "AttributeModel":
        return self  # Nothing in it changes, and Gymnasium copies wrappers' arguments often.

    def __repr__(self) -> str:
        lines = (
            f"  {name}: {r.agreement:.0%} held-out agreement on {r.labels} labels; "
            f"uses {', '.join(r.inputs) or 'the length'}"
            for name, r in self.report.items()
        )
        kind = "whole-episode" if self.timing.episodic else "ongoing"
        return "\n".join([f"AttributeModel ({kind}, {len(self.reference_ids)} clips)", *lines])


ModelSource = AttributeModel | FilePath


def vote(by_member: Array, shares: Array) -> Array:
    """[N, A] what the members' [M, N, A] weights or scores come to, given their [M, A] shares."""
    voted: Array = (by_member * shares[:, None]).sum(axis=0)
    return voted


def load(source: ModelSource | bytes) -> AttributeModel:
    """Open a saved model by its path, or a shipped one by its name."""
    if isinstance(source, AttributeModel):
        return source
    if isinstance(source, bytes):
        return _FORMAT.read(source, _from_archive)
    if isinstance(source, str) and source.startswith(_EMBEDDED):
        return _load_embedded(source)
    return _FORMAT.read(locate(source, SHIPPED, "model"), _from_archive)


@lru_cache(maxsize=4)
def _load_embedded(uri: str) -> AttributeModel:
    return load(base64.b64decode(uri.removeprefix(_EMBEDDED)))


def _from_archive(header: Header, arrays: dict[str, Array]) -> AttributeModel:
    if header["version"] == 1:
        header["timing"]["falls"] = header["timing"].pop("run_up", 0) > 0
        arrays.setdefault("settling", np.zeros((2, len(header["report"]))))
    actions = Layout.from_json(header["actions"]) if header["actions"] else None
    observations = Layout.from_json(header["observations"])
    if encoders := under_prefix("encoders", arrays):
        observations = EncodedLayout(observations.fields, encoders)
    model = AttributeModel(
        {name: AttributeReport(**report) for name, report in header["report"].items()},
        Inputs(observations, actions),
        Timing(**header["timing"]),
        Terms(**under_prefix("terms", arrays)),
        arrays["members"],
        arrays["shares"],
        tuple(header["reference_ids"]),
        arrays["reference_scores"],
        arrays["settling"],
        under_prefix("guide", arrays),
        under_prefix("extras", arrays),
    )
    _check_whole(model)
    return model


def _check_whole(model: AttributeModel) -> None:
    """Compiled code reads these arrays without looking at their bounds."""
    members, terms, attributes = model.members.shape
    shapes = [
        (model.terms.projections.shape, (2, terms, model.inputs.width)),
        (model.terms.bounds.shape, (2, terms, 2)),
        (model.terms.pools.shape, (terms,)),
        (model.shares.shape, (members, len(model.attributes))),
        (model.reference_scores.shape, (len(model.reference_ids), attributes)),
        (model.settling.shape, (2, attributes)),
    ]
    if any(found != needed for found, needed in shapes):
        raise ValueError("its parts do not fit together")
    if not min(model.timing.clip_steps, *model.timing.episode_steps[:3]) > 0:
        raise ValueError("its episodes have no steps")
    repr(model)
