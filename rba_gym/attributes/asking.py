"""Choosing which comparisons to ask about an agent's own clips."""

from pathlib import Path

import numpy as np

from rba_gym.attributes.model import AttributeModel
from rba_gym.data.clips import Clips
from rba_gym.data.labels import Label, Question
from rba_gym.data.tables import write_table
from rba_gym.storage import staged

_MARGIN = 0.05
_SUGGESTED = 10


def questions(model: AttributeModel, clips: Clips, per_attribute: int) -> list[Question]:
    """Pair the clips that the model is least sure of with reference clips that it rates alike.

    The partner is half a coarse tolerance weaker or stronger, in turn. If the model is right the
    answer is predictable, and if the agent has fooled it the answer shows which way.
    """
    scores, chosen = model.scores(clips), []
    for column, (name, spread) in enumerate(model.disagreement(clips).items()):
        order = np.argsort(-spread, kind="stable")[: (per_attribute + 1) // 2]
        for number, row in enumerate(np.resize(np.repeat(order, 2), per_attribute)):
            aim = scores[row, column] + _MARGIN * (-1) ** number
            nearest = np.argsort(np.abs(model.reference_scores[:, column] - aim))
            others = [model.reference_ids[i] for i in nearest[: per_attribute + 1]]
            others = [other for other in others if other != clips.ids[row]]
            repeat = number // (2 * len(order))
            chosen.append((name, clips.ids[row], others[repeat % len(others)]))
    return chosen


def like_the_corpus(model: AttributeModel, episodes: Clips) -> Clips:
    """Whole episodes as clips that can be compared with the model's reference clips."""
    clips = episodes if model.timing.episodic else episodes.windows(round(model.timing.clip_steps))
    return clips if model.inputs.actions else clips.without_actions()


def write_questions(model: AttributeModel, episodes: Clips, folder: Path) -> None:
    """Write the episodes as clips, and a label file about them with the answers left blank."""
    clips = like_the_corpus(model, episodes)
    rows = [(*question, "") for question in questions(model, clips, _SUGGESTED)]
    with staged(folder) as stage:
        clips.save(stage / "clips.rba")
        write_table(stage / "questions.csv", Label._fields, rows)
