import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import spearmanr
from toys import pace

import rba_gym
from rba_gym import Clips, Ending, Labels, SimulatedLabeller
from rba_gym.attributes import networks
from rba_gym.attributes.candidates import Candidates
from rba_gym.attributes.inputs import Inputs
from rba_gym.attributes.likelihood import PRIOR_PRECISION, fit_weights
from rba_gym.attributes.scale import RankScale
from rba_gym.attributes.terms import ONE, RunningScores, Term, Terms


def waves(count, seed, lengths=(30, 31), whole=False):
    rng = np.random.default_rng(seed)
    observations, actions = [], []
    for steps in rng.integers(*lengths, count):
        phase = np.arange(steps + 1)[:, None] * rng.uniform(0.2, 1.2, 8) + rng.uniform(0, 6, 8)
        observations.append(rng.normal(0, 0.5, 8) + rng.uniform(0.7, 1.5, 8) * np.sin(phase))
        actions.append(rng.normal(0, rng.uniform(0.1, 1), (steps, 3)).cumsum(axis=0) / 5)
    endings = [Ending(len(a), True) for a in actions] if whole else None
    return Clips.from_arrays(observations, actions, endings=endings)


def fitted(clips, measure, **labeller):
    labels = SimulatedLabeller({"x": measure}, **labeller).label(clips)
    return rba_gym.fit(clips, labels, guide=False)


def held_out_spearman(model, clips, measure):
    return spearmanr(model.strengths(clips)["x"], [measure(clip) for clip in clips])[0]


def test_three_wins_in_four_are_a_lead_of_log_three():
    # Guesses and a smaller lead explain these labels equally well, so only their sum is exact.
    fits = fit_weights(np.array([1.0, 1.0, 1.0, -1.0] * 100).reshape(1, -1, 1), ties=0)
    share = fits.guess_rate[0] / 2 + (1 - fits.guess_rate[0]) * expit(fits.weights[0, 0])
    assert share == pytest.approx(0.75, abs=2e-3)
    assert fits.weights[0, 0] == pytest.approx(math.log(3), abs=0.3)


def test_newton_finds_the_maximum_that_a_general_optimiser_finds(rng):
    leads = rng.normal(size=(300, 2))
    noisy = leads @ [2.0, -1.0] + rng.logistic(size=300)
    tie = np.abs(noisy) < 0.7
    leads = np.vstack([(leads * np.sign(noisy)[:, None])[~tie], leads[tie]])
    fits = fit_weights(leads[None], int(tie.sum()))

    guessed = np.where(np.sort(tie), tie.mean(), (1 - tie.mean()) / 2)

    def loss(parameters):
        lead, threshold, guess = leads @ parameters[:2], parameters[2], fits.guess_rate[0]
        win, loss = expit(lead - threshold), expit(-lead - threshold)
        chance = np.where(np.sort(tie), 1 - win - loss, win)
        prior = PRIOR_PRECISION / 2 * parameters @ parameters
        return prior - np.log((1 - guess) * chance + guess * guessed).sum()

    best = minimize(loss, [0, 0, 0.5], bounds=[(None, None)] * 2 + [(0.01, None)]).x
    np.testing.assert_allclose(fits.weights[0], best[:2], atol=0.02)


def test_every_family_of_candidates_equals_its_terms_both_offline_and_running(rng):
    clips = waves(12, 0, (5, 15), whole=True)
    inputs = Inputs(clips.observation_layout, clips.action_layout)
    candidates = Candidates(inputs, list(clips), True)
    for family in np.unique(candidates.families):
        index = rng.choice(np.flatnonzero(candidates.families == family))
        parts, weights = zip(*candidates.expand(index), strict=True)
        terms = Terms.of([*parts, Term(ONE)], inputs.width)
        weights = np.array([*weights, 0.0])[:, None]
        values = (terms.of_clips(inputs, clips) @ weights)[:, 0]
        np.testing.assert_allclose(values - values.mean(), candidates.values[:, index], atol=2e-3)
        running = RunningScores(inputs, terms, weights, 1.0, 1)
        last = [running.update(row[None]) for row in inputs.rows(clips[0])][-1]
        assert last.item() == pytest.approx(values[0], abs=1e-6)


def test_the_compiled_network_equals_the_torch_one(rng):
    layers = networks.starting_layers((3, 4, 19, 2), rng)  # Two groups of eight, and three over.
    rows, shortcut = rng.normal(size=(5, 7)), rng.normal(size=(7, 2))
    goals, free = rng.random((5, 2)), rng.random((5, 2)) < 0.3
    bound = networks.BoundNetwork({**layers, "shortcut": shortcut}, 2, 5)
    bound.aim(goals, free)
    tensors = {name: torch.tensor(array) for name, array in layers.items()}
    encoded = torch.tensor(networks.encode_targets(goals, free))
    expected = networks.forward(tensors, torch.tensor(rows[:, 2:5]), encoded).numpy()
    np.testing.assert_allclose(bound(rows), expected + rows @ shortcut, atol=1e-5)


def test_the_written_out_slopes_equal_autograds(rng):
    layers = networks.trainable(networks.starting_layers((3, 4, 8, 2), rng))
    inputs, encoded, wanted = (torch.tensor(rng.normal(size=(20, n))).float() for n in (3, 4, 2))
    weights = torch.tensor([0.5, 2.0])
    ((networks.forward(layers, inputs, encoded) - wanted).abs() @ weights).sum().backward()
    with torch.no_grad():
        slopes = networks.absolute_error_slopes(layers, inputs, encoded, wanted, weights)
    torch.testing.assert_close(slopes, {name: tensor.grad for name, tensor in layers.items()})


def test_strength_is_a_rank_that_continues_past_both_ends():
    scale = RankScale(np.array([[0, 0], [0.1, 0], [0.2, 0], [0.6, 1], [1, 1.0]]))
    scores = np.array([[0.4, 0], [-0.5, 1], [1.25, 2]])
    np.testing.assert_allclose(
        scale.strengths(scores), [[0.625, 0.25], [-0.5, 0.875], [1.25, 1.875]]
    )
    np.testing.assert_allclose(scale.scores(np.array([[0.625, 0.0]])), [[0.4, 0.0]])


MEASURES = {
    "mean": lambda c: c.observations[:, 2].mean(),
    "effort": lambda c: (c.actions**2).mean(),
    "roughness": lambda c: np.abs(np.diff(c.actions, axis=0)).mean(),
    "amplitude": lambda c: c.observations[:, 5].std(),
    "crossings": lambda c: (np.diff(np.sign(c.observations[:, 1])) != 0).mean(),
    "distance": lambda c: np.linalg.norm(
        c.observations[:, :2] - c.observations[:, 4:6], axis=1
    ).mean(),
    "product": lambda c: (c.observations[:, 0] * c.observations[:, 7]).mean(),
}


@pytest.mark.parametrize("mistake_rate", [0.0, 0.1])
@pytest.mark.parametrize("name", MEASURES)
def test_attributes_of_many_shapes_are_learned_from_200_labels(name, mistake_rate):
    model = fitted(waves(200, 0), MEASURES[name], mistake_rate=mistake_rate)
    assert held_out_spearman(model, waves(100, 1), MEASURES[name]) > 0.95


@pytest.mark.parametrize(
    "measure", [lambda c: np.abs(c.observations[1:, 3]).sum(), lambda c: c.actions[:, 1].max()]
)
@pytest.mark.parametrize("whole", [True, False])
def test_totals_and_peaks_make_a_whole_episode_model_unasked(measure, whole):
    model = fitted(waves(200, 0, (10, 40), whole), measure)
    assert model.timing.episodic
    assert held_out_spearman(model, waves(100, 1, (10, 40)), measure) > 0.98


def test_a_mean_over_clips_of_unequal_length_stays_ongoing():
    assert not fitted(waves(200, 0, (10, 40)), MEASURES["mean"]).timing.episodic


def test_a_peak_within_windows_stays_ongoing():
    for clips in (waves(200, 0), waves(60, 0, (50, 90)).windows(20)):
        assert not fitted(clips, lambda clip: clip.actions[:, 1].max()).timing.episodic


def test_clips_outside_the_reference_do_not_change_how_episodes_should_end():
    bare, fallen = waves(100, 0), waves(30, 1, (5, 15), whole=True)
    labels = SimulatedLabeller({"x": MEASURES["mean"]}).label(bare + fallen)
    timing = rba_gym.fit(bare + fallen, labels, reference=bare, guide=False).timing
    assert timing == fitted(bare, MEASURES["mean"]).timing


def test_wrong_labels_are_noticed_and_seldom_pull_in_another_input():
    clips, held_out, measure = waves(200, 0), waves(100, 1), MEASURES["mean"]
    models = [fitted(clips, measure, mistake_rate=0.1, seed=seed) for seed in range(8)]
    reports = [model.report["x"] for model in models]
    assert sum(report.inputs == ["obs[2]"] for report in reports) >= 6
    assert min(held_out_spearman(model, held_out, measure) for model in models) > 0.97
    assert np.mean([report.mistake_rate for report in reports]) == pytest.approx(0.1, abs=0.03)
    assert np.mean([report.agreement for report in reports]) == pytest.approx(0.9, abs=0.04)


def test_random_labels_get_a_warning_and_chance_agreement(rng):
    with pytest.warns(UserWarning, match="agrees with only"):
        model = fitted(waves(200, 0), lambda clip: rng.random())
    assert model.report["x"].agreement < 0.62


def test_a_corpus_of_failures_and_a_measure_of_many_numbers_are_named():
    clips = waves(40, 0).judged(lambda clip: False)
    with pytest.warns(UserWarning, match="Every clip is from an episode that failed"):
        fitted(clips, MEASURES["mean"])
    with pytest.raises(ValueError, match=r"'x' is an array of shape \(31,\).*one number"):
        fitted(clips, lambda clip: clip.observations[:, 0])


def test_a_single_label_is_enough_to_fit():
    clips = waves(2, 0)
    with pytest.warns(UserWarning, match="too few labels"):
        model = rba_gym.fit(clips, Labels.from_pairs([("x", *clips.ids, "b")]), guide=False)
    assert model.strengths(clips)["x"].tolist() == [0, 1]


def test_reference_clips_spread_evenly_and_one_clip_gives_a_target(model, clips):
    strengths = model.strengths(clips)["pace"]
    np.testing.assert_allclose(np.sort(strengths), np.linspace(0, 1, len(clips)), atol=1e-5)
    assert spearmanr(strengths, [pace(clip) for clip in clips])[0] > 0.99
    assert model.strengths(clips[3])["pace"] == pytest.approx(strengths[3])
    assert model.disagreement(clips)["pace"].max() < 0.1


def test_fitting_is_seeded_reads_no_infos_and_leaves_torch_alone(model, clips, labels):
    bare = Clips(
        (replace(c, infos={}) for c in clips), clips.observation_layout, clips.action_layout
    )
    state = torch.get_rng_state()
    assert rba_gym.fit(bare, labels).to_bytes() == model.to_bytes()
    assert torch.equal(state, torch.get_rng_state())


def test_bad_labels_are_named(clips):
    a, b = clips.ids[:2]
    for pairs, message in [
        ([("x", a, "nowhere", "a")], "missing clip.*'nowhere'"),
        ([("x", a, b, "a"), ("y", a, b, "tie")], "'y' are all ties"),
        ([], "no labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            rba_gym.fit(clips, Labels.from_pairs(pairs))


def test_scoring_refuses_other_spaces_and_missing_actions(model):
    with pytest.raises(ValueError, match="another observation space"):
        model.strengths(waves(2, 0))
    with pytest.raises(ValueError, match="computed from actions"):
        fitted(waves(100, 0), MEASURES["effort"]).strengths(waves(2, 0).without_actions())
