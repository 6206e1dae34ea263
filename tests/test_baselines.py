"""The paper's Local and language variants, and the preference baselines."""

import subprocess
import sys

import numpy as np
import pytest
from toys import Drift, lateral, pace, play

import rba_gym
from rba_gym import Library, RBARewardWrapper, Steering
from rba_gym.rewards import LocalReward, distil_global, distilled, fit_local, fit_preference, local
from rba_gym.rewards.changes import Changes

pytestmark = pytest.mark.filterwarnings("ignore:No reference clip comes near")
MEASURES = {"pace": pace, "lateral": lateral}
SPEEDS = np.linspace(-1.6, 1.6, 17)


@pytest.fixture(scope="module", autouse=True)
def _short_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local, "_STEPS", 1_000)
        patch.setattr(distilled, "_STEPS", 600)
        patch.setattr(distilled, "_STRENGTH_STEPS", 300)
        yield


@pytest.fixture(scope="module")
def local_model(model, clips):
    changes = rba_gym.SimulatedLabeller(MEASURES).label_changes(clips, 150)
    return fit_local(model, clips, changes, language=True)


def best_paid_pace(env, sideways=0.0):
    returns = [play(env, lambda _, x=x: np.float32([x, sideways]))[0].sum() for x in SPEEDS]
    return SPEEDS[np.argmax(returns)] / 2


def middling(clips):
    return min(clips, key=lambda clip: abs(pace(clip)) + abs(lateral(clip)))


def test_local_labels_are_small_steps_in_one_attribute(clips):
    span = np.ptp([pace(clip) for clip in clips])
    for name, a, b, stronger in rba_gym.SimulatedLabeller(MEASURES).label_changes(clips, 30):
        gaps = {x: (f(clips[a]) - f(clips[b])) / span for x, f in MEASURES.items()}
        assert stronger == "a"
        assert 0.04 < gaps.pop(name) < 0.16
        assert abs(gaps.popitem()[1]) < 0.05


def test_negatives_are_the_anchor_the_wrong_way_too_far_and_aside():
    # Clips 0 < 1 < 2 < 3 in attribute 0, and clip 4 has more of attribute 1 than clip 1.
    changes = Changes.of(np.array([2, 1, 3, 4]), np.array([1, 0, 2, 1]), np.array([0, 0, 0, 1]))
    assert (changes.anchors[0], changes.changed[0]) == (1, 2)
    assert changes.negatives()[0].tolist() == [0, 1, 3, 4]


def test_ppo_on_the_local_reward_takes_a_small_step_from_the_anchor(
    local_model, clips, monkeypatch
):
    anchor, encode, calls = middling(clips), local._encode, []
    monkeypatch.setattr(local, "_encode", lambda *x: calls.append(1) or encode(*x))
    reward = LocalReward(anchor, {"pace": "more"})
    agent = rba_gym.train(
        Drift, local_model, {"pace": 0.5}, reward=reward, steps=30_000, keep_best=False
    )
    assert 0.04 < pace(agent.rollout(episodes=1)[0]) - pace(anchor) < 0.4
    assert len(calls) == 1


def test_local_steers_from_anchor_to_anchor(local_model, clips):
    steering = Steering(Library(local_model, clips, "local"))
    paces = [pace(steering.behaviour())]
    for _ in range(2):
        steering.feedback({"pace": "less"})
        paces.append(pace(steering.behaviour()))
    assert (np.diff(paces) < 0).all()
    assert (np.diff(paces) > -0.45).all()
    steering.undo()
    assert pace(steering.behaviour()) == paces[1]


def test_language_variants_score_without_the_extra(local_model, clips, labels, tmp_path):
    both = distil_global(local_model, clips, labels=labels, language=True)
    for reward in ("global", "local"):
        env = RBARewardWrapper(Drift(), both, {"pace": 0.8, "lateral": 0.5}, reward)
        wanted = np.quantile([pace(clip) for clip in clips], 0.8)
        assert best_paid_pace(env) == pytest.approx(wanted, abs=0.2)
    both.save(tmp_path / "model")
    code = f"""
import sys, gymnasium, rba_gym, toys
sys.modules["sentence_transformers"] = sys.modules["torch"] = None
for reward in ("global", "local"):
    env = rba_gym.RBARewardWrapper(toys.Drift(), {str(tmp_path / "model")!r}, dict(pace=1), reward)
    env.reset(), env.step(env.action_space.sample())
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=__file__.rpartition("/")[0])


def better(clip):
    return -np.abs(clip.observations[1:, 0] - 0.4).mean()


def test_the_preference_reward_peaks_at_what_is_preferred(model, clips):
    with pytest.raises(ValueError, match="fit_preference"):
        RBARewardWrapper(Drift(), model, {"pace": 0.5}, "preference")
    labels = rba_gym.SimulatedLabeller({"better": better}).label(clips, 200)
    env = RBARewardWrapper(Drift(), fit_preference(model, clips, labels), {"pace": 0}, "preference")
    assert best_paid_pace(env) == pytest.approx(0.4, abs=0.11)


@pytest.mark.parametrize(("method", "steps"), [("pbrl", 80_000), ("pebble", 6_000)])
def test_the_preference_baselines_learn_within_their_budget(method, steps):
    labeller = rba_gym.SimulatedLabeller({"better": better})
    options = {"budget": 120, "rounds": 6, "window": 5, "steps": steps}
    tuned = {"n_steps": 32} if method == "pbrl" else {"learning_starts": 200, "gamma": 0.5}
    agent, labels = rba_gym.train_on_preferences(
        Drift, labeller, method=method, settings=tuned, **options
    )
    assert 100 < len(labels) == labeller.asked["better"] <= 120
    assert pace(agent.rollout(episodes=1)[0]) == pytest.approx(0.4, abs=0.15)
