"""From clips and labels to an `AttributeModel`."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from rba_gym.arrays import Array
from rba_gym.attributes.candidates import Candidates
from rba_gym.attributes.checking import warn_about_labels
from rba_gym.attributes.guide import fit_guide
from rba_gym.attributes.hindsight import fit_settling
from rba_gym.attributes.images import pretrain_encoders
from rba_gym.attributes.inputs import Inputs
from rba_gym.attributes.model import AttributeModel, AttributeReport, Timing, vote
from rba_gym.attributes.sample import sample_steps
from rba_gym.attributes.selection import FOLDS, Comparisons, Ensemble, select
from rba_gym.attributes.terms import ONE, Pool, Term, Terms
from rba_gym.data.clips import Clips
from rba_gym.data.labels import Labels
from rba_gym.progress import progress_bar

_MAX_COLUMNS = 2_000
_POOR_AGREEMENT = 0.65


def fit(
    clips: Clips,
    labels: Labels,
    seed: int = 0,
    *,
    reference: Clips | None = None,
    guide: bool = True,
    descriptions: Mapping[str, str] | None = None,
) -> AttributeModel:
    """Learn each labelled attribute.

    Args:
        reference: the clips among which a strength is a rank, and which show how episodes should
            end. By default, `clips`.
        guide: also learn where the corpus gives evidence, which keeps an agent from exploiting
            the model. Turn it off only for a model that will score clips and train no agent.
        descriptions: what each attribute measures, as in "how gently the foot lands".
    """
    reference = clips if reference is None else Clips.load(reference)
    if not isinstance(clips, Clips) or not isinstance(labels, Labels):
        raise TypeError("fit takes Clips and Labels: see Clips.from_arrays and Labels.from_pairs.")
    inputs = Inputs(clips.observation_layout, clips.action_layout)
    _check(inputs, clips, labels, reference)
    if unknown := set(descriptions or ()) - set(labels.attributes):
        raise ValueError(f"{sorted(unknown)} have descriptions but no labels. Check the names.")
    if all(clip.failed for clip in clips):
        warnings.warn(
            "Every clip is from an episode that failed, so nothing shows an agent how to do the "
            "task. Record a policy that succeeds, or use `grow`.",
            stacklevel=2,
        )
    rng = np.random.default_rng(seed)
    named = inputs
    if any(part.is_image for part in inputs.observations.fields):
        named = Inputs(seeing := pretrain_encoders(clips, rng), inputs.actions)
        vectors = seeing.as_vectors(clips + reference)
        clips, reference = vectors[clips.ids], vectors[reference.ids]
        inputs = Inputs(vectors.observation_layout, inputs.actions)
    labelled = list(labels.clip_ids)
    comparisons = _comparisons(labels, {clip_id: i for i, clip_id in enumerate(labelled)})
    for name, pairs in comparisons.items():
        warn_about_labels(name, pairs, labelled)
    ensembles = {}
    with threadpool_limits(1), progress_bar("Learning attributes", len(comparisons)) as advance:
        candidates = Candidates(inputs, [clips[x] for x in labelled], reference.whole_episodes)
        if not len(candidates.costs):
            raise ValueError("The labelled clips are all the same. Record more varied behaviour.")
        for name, pairs in comparisons.items():
            ensembles[name] = select(candidates, pairs, rng)
            advance(1)
    terms, weights = _as_terms(inputs, candidates, list(ensembles.values()))
    reference_terms = terms.of_clips(inputs, reference)
    members, shares = _on_common_scale(weights, list(ensembles.values()), reference_terms)
    voted = vote(members, shares)
    report = {
        name: AttributeReport(
            len(comparisons[name].tie),
            ensemble.agreement,
            ensemble.mistake_rate,
            _inputs_used(named, terms, voted[:, column] * reference_terms.std(axis=0)),
            (descriptions or {}).get(name, ""),
        )
        for column, (name, ensemble) in enumerate(ensembles.items())
    }
    for name, result in report.items():
        if np.isnan(result.agreement):
            warnings.warn(f"{name!r} has too few labels to check its fit. Add more.", stacklevel=2)
        elif result.agreement < _POOR_AGREEMENT:
            warnings.warn(
                f"The model of {name!r} agrees with only {result.agreement:.0%} of held-out "
                "labels. Add labels, and check that the observations show this attribute.",
                stacklevel=2,
            )
    scores = (reference_terms if reference is clips else terms.of_clips(inputs, clips)) @ voted
    good = np.array([not clip.failed for clip in clips])
    good |= not good.any()
    timing = _timing(
        reference.without_failures() or reference,
        bool((terms.pools[voted.any(axis=1)] >= Pool.SUM).any()),
    )
    settling = fit_settling(clips[good], scores[good]) * (not timing.episodic)
    falls = timing.terminates is False and any(c.ending and c.ending.terminated for c in clips)
    return AttributeModel(
        report,
        named,
        replace(timing, falls=falls),
        terms,
        members,
        shares,
        reference.ids,
        reference_terms @ voted,
        settling,
        fit_guide(inputs, clips[good], scores[good], timing.episodic, rng) if guide else {},
        sample_steps(inputs, clips, scores, rng),
    )


def _check(inputs: Inputs, clips: Clips, labels: Labels, reference: Clips) -> None:
    if len(labels) == 0:
        raise ValueError("There are no labels. Compare some clips first.")
    labels.check_among(clips.ids)
    decided = {label.attribute for label in labels if label.stronger != "tie"}
    for name in labels.attributes:
        if name not in decided:
            raise ValueError(
                f"The labels for {name!r} are all ties, which give it no direction. Add "
                "comparisons in which one clip is stronger."
            )
    pixels = sum(part.width for part in inputs.observations.fields if part.is_image)
    if (columns := inputs.width // 2 - pixels) > _MAX_COLUMNS:
        raise ValueError(
            f"Observations and actions flatten to {columns} columns, and the limit is "
            f"{_MAX_COLUMNS}. Give images as uint8, or fit on fewer columns."
        )
    if len(reference) < 2:
        raise ValueError(f"The reference must be 2 or more clips, not {len(reference)}.")
    if not inputs.observations.accepts(theirs := reference.observation_layout):
        raise ValueError(f"The reference must be from the same space as the clips, not {theirs}.")
    if inputs.actions and not reference.action_layout:
        raise ValueError("The clips have actions and the reference has none. Give both or neither.")


def _comparisons(labels: Labels, position: dict[str, int]) -> dict[str, Comparisons]:
    rows = defaultdict(list)
    for attribute, a, b, stronger in labels:
        first, second = (b, a) if stronger == "b" else (a, b)
        rows[attribute].append((position[first], position[second], stronger == "tie"))
    tables = {name: np.array(sorted(table, key=lambda row: row[2])) for name, table in rows.items()}
    return {name: Comparisons(x[:, 0], x[:, 1], x[:, 2] > 0) for name, x in tables.items()}


def _as_terms(
    inputs: Inputs, candidates: Candidates, ensembles: list[Ensemble]
) -> tuple[Terms, Array]:
    """The ensembles' K distinct terms, ending in a constant, and [M, K, A] weights on them."""
    weights: dict[Term, Array] = defaultdict(lambda: np.zeros((FOLDS + 1, len(ensembles))))
    for column, ensemble in enumerate(ensembles):
        for statistic, by_member in zip(ensemble.statistics, ensemble.weights.T, strict=True):
            for term, weight in candidates.expand(statistic):
                weights[term][:, column] += weight * by_member
    members = np.pad(np.stack(list(weights.values()), axis=1), ((0, 0), (0, 1), (0, 0)))
    return Terms.of([*weights, Term(ONE)], inputs.width), members


def _on_common_scale(
    weights: Array, ensembles: list[Ensemble], reference_terms: Array
) -> tuple[Array, Array]:
    """[M, K, A] members whose vote runs from 0 to 1 on the reference, and [M, A] shares."""
    shares = np.column_stack([ensemble.shares for ensemble in ensembles])
    members = weights.copy()
    scores = reference_terms @ members
    members[:, -1] = -scores.mean(axis=1)
    members /= np.maximum(scores.std(axis=1), 1e-12)[:, None]
    voted = reference_terms @ vote(members, shares)
    members[:, -1] -= voted.min(axis=0)
    return members / np.maximum(np.ptp(voted, axis=0), 1e-12), shares


def _inputs_used(inputs: Inputs, terms: Terms, effects: Array) -> list[str]:
    """The inputs of the terms with a non-zero [K] effect on a score, largest effect first."""
    order = [term for term in np.argsort(-np.abs(effects), kind="stable") if effects[term]]
    _, columns = np.nonzero(terms.projections[:, order, :-1].any(axis=0))
    return [inputs.names[column] for column in dict.fromkeys(columns.tolist())]


def _timing(clips: Clips, needs_whole_episode: bool) -> Timing:
    endings = [clip.ending for clip in clips if clip.ending]
    steps = [clip.ending.steps if clip.ending else len(clip) for clip in clips]
    terminated = np.mean([c.ending.terminated if c.ending else 0.5 for c in clips])
    # Where success ends the episode, a reward for each step would pay the agent to put it off.
    reaches_goal = 2 * sum(bool(e.terminated and e.success) for e in endings) > len(clips)
    return Timing(
        bool(clips.whole_episodes) or needs_whole_episode or reaches_goal,
        float(np.median([len(clip) for clip in clips])),
        [float(min(steps)), float(np.median(steps)), float(max(steps))],
        True if terminated > 0.9 else False if terminated < 0.1 else None,
    )
