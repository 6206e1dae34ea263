import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from toys import Drift, lateral, pace

import rba_gym
from rba_gym import Library, Steering
from rba_gym.steering.beliefs import Posterior
from rba_gym.steering.remarks import GRADES

pytestmark = pytest.mark.filterwarnings("ignore:No reference clip comes near")


@pytest.fixture
def library(model, clips):
    return Library(model, clips)


@pytest.fixture(scope="module")
def agent(model, clips):
    return rba_gym.train("Drift-v0", model, clips=clips, steps=0)


def rounds_to_reach(steering, wanted, tolerance=0.02, graded=False, lie_at=None):
    """With an agent that does exactly what the target says."""
    for number in range(30):
        gap = wanted - steering.target["pace"]
        if abs(gap) <= tolerance:
            return number
        way = "more" if (gap > 0) != (number == lie_at) else "less"
        degree = "much " if abs(gap) > 0.3 else "a bit " if abs(gap) < 0.12 else ""
        steering.feedback({"pace": degree * graded + way})
    return 30


WISHES = np.linspace(0.03, 0.97, 20)


def test_plain_remarks_cost_about_what_bisection_does_and_grades_cost_less(library):
    plain, graded, halving = (
        np.mean([rounds_to_reach(Steering(library, method), x, graded=grading) for x in WISHES])
        for method, grading in (("belief", False), ("belief", True), ("bisection", False))
    )
    assert plain < 1.15 * halving
    assert graded < 0.9 * plain


@pytest.mark.parametrize("wanted", [0.1, 0.8])
def test_a_wrong_first_answer_is_fatal_only_to_bisection(library, wanted):
    assert rounds_to_reach(Steering(library), wanted, lie_at=0) < 15
    assert rounds_to_reach(Steering(library, "bisection"), wanted, lie_at=0) == 30


def test_a_change_of_mind_is_followed(library):
    steering = Steering(library)
    rounds_to_reach(steering, 0.83)
    steering.feedback({"pace": "ok"})
    assert rounds_to_reach(steering, 0.2) < 12


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(list(GRADES.values())), max_size=25))
def test_a_remark_always_moves_its_way_until_the_end(grades):
    belief = Posterior()
    for grade in grades:
        before = belief.place
        belief.hear(grade, before)
        assert np.sign(belief.place - before) == np.sign(grade) or belief.place in (0, 1)


def test_a_live_agent_reaches_true_values_and_its_target_suits_the_wrapper(agent):
    steering, wanted = Steering(agent), {"pace": (pace, 0.55), "lateral": (lateral, -0.3)}
    for _ in range(10):
        gaps = {name: x - measure(steering.behaviour()) for name, (measure, x) in wanted.items()}
        steering.feedback(
            {k: "ok" if abs(x) < 0.03 else "more" if x > 0 else "less" for k, x in gaps.items()}
        )
    assert set(steering.history[-1].remarks.values()) == {"ok"}
    assert pace(agent.rollout(steering.target, 1)[0]) == pytest.approx(0.55, abs=0.08)
    names = {"rba_gym": rba_gym, "env": Drift(), "model": agent.model}
    exec(steering.python(), names)
    assert names["env"].target == pytest.approx(steering.target, abs=1e-3)


def test_undo_and_resuming_give_back_the_same_state(agent, tmp_path):
    steering = Steering(agent)
    steering.behaviour()
    steering.feedback({"pace": "Much  More", "lateral": "less"})
    target, clip = steering.target, steering.behaviour()
    steering.set({"pace": 0.1})
    assert steering.target["pace"] == pytest.approx(0.1, abs=0.01)
    steering.undo()
    assert (steering.target, steering.behaviour()) == (target, clip)
    steering.save(tmp_path / "session")
    assert Steering.load(tmp_path / "session", agent).target == target
    with pytest.raises(ValueError, match="another model"):
        Steering.load(tmp_path / "session", "lane-change")


def test_wishes_beyond_reach_are_named(model, clips):
    steering = Steering(Library(model, clips))
    for _ in range(8):
        steering.feedback({"pace": "much more"})
    assert "already the most pace" in steering.notes[0]
    slow = Steering(Library(model, clips[model.strengths(clips)["pace"] < 0.4]))
    slow.set({"pace": 0.9})
    slow.behaviour()
    assert "pace of 0.90 is out of reach with the rest" in slow.notes[0]


def test_a_lone_attribute_out_of_reach_blames_no_others(clips):
    labels = rba_gym.SimulatedLabeller({"pace": pace}).label(clips, 60)
    model = rba_gym.fit(clips, labels, guide=False)
    slow = Steering(Library(model, clips[model.strengths(clips)["pace"] < 0.4]))
    slow.set({"pace": 0.9})
    slow.behaviour()
    assert "pace of 0.90 is out of reach. " in slow.notes[0]


def test_bad_remarks_change_nothing(library, model):
    steering = Steering(library)
    for remarks, message in [
        ({"pace": "more", "pase": "less"}, "Did you mean 'pace'"),
        ({"pace": "bigger"}, "Unknown remark"),
        ({}, "Give remarks like"),
    ]:
        with pytest.raises(ValueError, match=message):
            steering.feedback(remarks)
    assert steering.feedback("x" * 2_000).question
    assert not steering.history
    with pytest.raises(ValueError, match="nothing to undo"):
        steering.undo()
    with pytest.raises(ValueError, match="train with no target"):
        Steering(rba_gym.train(Drift, model, {"pace": 0.5}, steps=0, keep_best=False))


def test_the_terminal_writes_a_clip_each_round_and_resumes(tmp_path):
    def steer(typed):
        command = [sys.executable, "-m", "rba_gym", "steer", "lane-change", "--out", tmp_path]
        return subprocess.run(
            command, input=typed, text=True, capture_output=True, check=True
        ).stdout

    first = steer("much more gap, less sharpness\nmore gap\nundo\ndone\n")
    assert Image.open(io.BytesIO((tmp_path / "round-1.webp").read_bytes())).n_frames > 10
    assert steer("").splitlines()[-1] == first.splitlines()[-1]
    assert "RBARewardWrapper(env, model, {'sharpness': 0.2" in first
