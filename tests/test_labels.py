import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rba_gym import Clips, Labels, SimulatedLabeller

EXPECTED = Labels.from_pairs([("légèreté", "c1", "007", "a"), ("légèreté", "007", "c3", "tie")])
CLEAN = "attribute,a,b,stronger\nlégèreté,c1,007,a\nlégèreté,007,c3,tie\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("é", "e\u0301"),
        "My labels, round 1\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        'Stronger,note,B,A,ATTRIBUTE\nA,"x, y",007,c1,légèreté\nTie,,c3,007,Légèreté',
        "\tattribute\ta\tb\tstronger\n\tlégèreté\tc1\t007\ta\n\tlégèreté\t007\tc3\ttie\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(text, tmp_path):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    assert Labels.read_csv(tmp_path / "labels.csv") == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"attribute,a,b\nx,1,2\n", "no header row with the columns attribute, a, b, stronger"),
        (b"attribute,a,b,stronger\n\nx,1,2,left\n", "Line 3 .* stronger='left'"),
        (b"attribute,a,b,stronger\nx,1\n", "Line 2 .* 'b'"),
        (b"attribute,a,b,stronger\nx,1,1,a\n", "stronger than itself"),
        (b"attribute,a,b,a,stronger\n", "two columns named 'a'"),
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_bad_file_names_the_cause(content, message, tmp_path):
    (tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        Labels.read_csv(tmp_path / "labels.csv")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text("'=+-@,;\"x1é", min_size=1, max_size=5))
def test_names_come_back_unchanged_and_never_start_a_formula(tmp_path_factory, name):
    path = tmp_path_factory.mktemp("labels") / "labels.csv"
    labels = Labels.from_pairs([(name, name, "other", "b")])
    labels.write_csv(path)
    assert Labels.read_csv(path) == labels
    assert list(csv.reader(path.read_text("utf-8-sig").splitlines()))[1][0][0] not in "=+-@"


def test_a_short_ranking_is_all_its_pairs():
    assert {label[1:] for label in Labels.from_ranking("speed", ["x", ["y", "z"]])} == {
        ("x", "y", "a"),
        ("x", "z", "a"),
        ("y", "z", "tie"),
    }


def test_a_long_ranking_grows_far_slower_than_its_pairs():
    assert len(Labels.from_ranking("speed", [str(i) for i in range(1000)])) < 15 * 1000


def test_the_labeller_has_ties_mistakes_and_a_count():
    low, middle, high = Clips.from_arrays([np.full((2, 1), x) for x in (0.0, 0.05, 1.0)])
    height = {"height": lambda clip: clip.observations.mean()}
    labeller = SimulatedLabeller(height, tie_margin=0.1, mistake_rate=0.2)
    assert labeller("height", low, middle) == "tie"
    answers = [labeller("height", low, high) for _ in range(2000)]
    assert answers.count("a") / 2000 == pytest.approx(0.2, abs=0.03)
    assert labeller.asked == {"height": 2001}


def test_small_changes_name_a_measure_that_is_nan(clips):
    with pytest.raises(ValueError, match="is NaN"):
        SimulatedLabeller({"x": lambda clip: np.nan}).label_changes(clips)
