import subprocess
import sys
import warnings
from pathlib import Path

import pandas as pd
import pytest

import rba_gym
from rba_gym.cli import main
from rba_gym.recipes.chain import Chain
from rba_gym.recipes.schema import Recipe

RECIPES = Path(__file__).parents[1] / "envs"
OWN_RECIPE = """
[environment]
id = "Drift-v0"
[corpus]
episodes = 20
window = 5
[attributes."[red]pace"]
measure = "mine.py:pace"
[training]
steps = 100
targets = [{ "[red]pace" = 0.8 }]
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr("warnings.formatwarning", warnings.formatwarning)
    Path("mine.py").write_text("def pace(clip):\n    return clip.observations[:, 0].mean()\n")
    Path("own.toml").write_text(OWN_RECIPE)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["rba-gym", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or capsys.readouterr().out

    return run


def test_the_demo_ends_with_true_values_and_a_plot(command):
    assert "true value achieved" in command("demo --out out --steps 100")
    assert Path("out/results.png").read_bytes().startswith(b"\x89PNG")
    assert pd.read_csv("out/results.csv").groupby("target").size().tolist() == [10, 10]


def test_the_steps_one_by_one(command):
    assert "80 clips" in command("collect own.toml --labels labels.csv")
    assert "[red]pace" in command("fit clips.rba labels.csv")
    command("train Drift-v0 model.rba --target [red]pace=0.7 --steps 100")
    report = command("evaluate agent.rba --episodes 2 --ask next")
    assert "own estimates" in report
    assert "Doubt it: the model itself puts it" in report
    asked, own = pd.read_csv("next/questions.csv"), rba_gym.Clips.load("next/clips.rba")
    assert set(asked.a) <= set(own.ids)
    assert set(asked.b) <= set(rba_gym.Clips.load("clips.rba").ids)
    asked.assign(stronger="a").to_csv("answers.csv", index=False)
    assert "210" in command(
        "fit clips.rba next/clips.rba labels.csv answers.csv --reference model.rba --out new.rba"
    )
    assert rba_gym.load("new.rba").reference_ids == rba_gym.load("model.rba").reference_ids
    assert "may hold answers" in command("evaluate agent.rba --ask next")
    assert "true value" in command(
        "evaluate agent.rba --recipe own.toml --clips clips.rba --out r.csv"
    )
    assert pd.read_csv("r.csv")["asked/[red]pace"].tolist() == [0.7] * 10
    command("train own.toml model.rba --clips clips.rba --out any.rba")
    assert "0.20" in command("evaluate any.rba --target [red]pace=0.2")


def test_run_repeats_itself_but_spares_the_users_files(command):
    Path("labels.csv").write_text("precious")
    assert "not from an earlier run" in command("run own.toml --out .")
    assert Path("labels.csv").read_text() == "precious"
    assert "hits" in command("run own.toml")
    assert "hits" in command("run own.toml")
    Path("runs/own/labels.csv").write_text("edited")
    assert "not from an earlier run" in command("run own.toml")


def test_an_interrupted_run_leaves_the_earlier_results(command, monkeypatch):
    command("run own.toml")
    before = {path: path.read_bytes() for path in Path("runs/own").iterdir()}
    monkeypatch.setattr("rba_gym.recipes.running.evaluate", lambda *_, **__: int("a fault"))
    assert "a fault" in command("run own.toml --seed 1")
    assert {path: path.read_bytes() for path in before} == before
    assert list(Path("runs/own").glob("unfinished-*/agent-0.rba"))


def test_a_recipe_can_train_one_agent_from_its_corpus(command):
    Path("own.toml").write_text(OWN_RECIPE + "from_corpus = true")
    assert "hits" in command("run own.toml")
    assert rba_gym.Agent.load("runs/own/agent-any.rba").target is None


def test_evaluate_says_what_finishing_is_and_takes_an_environment(command):
    assert "such as --target sharpness=0.8" in command("evaluate lane-change")
    assert "module:Name-v0" in command("evaluate lane-change --env Mine-v0")
    report = command("evaluate lane-change --target gap=0.5 --env rba_gym:LaneChange-v0")
    assert "To finish is to succeed at the task" in report


def test_collect_takes_an_id(command):
    report = command("collect CartPole-v1 --episodes 3 --noise 0.1 --out new/clips.rba")
    assert "of random play" in report
    assert "Of 3 episodes, 3 terminated." in report
    assert len(rba_gym.Clips.load("new/clips.rba")) == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("collect Pendullum-v1", "Did you mean"),
        ("collect own.toml --out own.toml", "already used"),
        ("collect CartPole-v1 --out .", "is a folder"),
        ("fit none.rba none.csv", "No such file"),
        ("train Walker-v0 walker --target soft=0.5", "Unknown attribute 'soft'"),
        ("train Walker-v0 walker --target softness=2", "not a number in [0, 1]"),
        ("train Walker-v0 walker --target softness", "like speed=0.8"),
        ("train Pendulum-v1 walker", "another observation space"),
        ("train Walker-v0 own.toml", "not an rba_gym model"),
        ("run mine.py", "not valid TOML"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(command, line, message):
    error = command(line)
    assert error.startswith("Error: ")
    assert message in error


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("episodes", "epsiodes", "corpus.epsiodes"),
        ("mine.py:pace", "mine.py:speed", "'mine.py:speed', which was not found"),
        ('measure = "mine.py:pace"', 'info = "x"', "info has no 'x'"),
        ("0.8", "8", "less than or equal to 1"),
        ('{ "[red]pace"', "{ other", "must name some of"),
        ("steps = 100", 'reward = "best"', "Unknown reward"),
        ("steps = 100", 'algorithm = "dqn"', "needs Discrete"),
        ("[environment]", "version = 2\n[environment]", "version"),
    ],
)
def test_a_bad_recipe_fails_before_anything_is_written(command, old, new, message):
    Path("own.toml").write_text(OWN_RECIPE.replace(old, new))
    assert message in command("run own.toml")
    assert not Path("runs").exists()


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_every_recipe_resolves(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its log into the working folder.
    chain = Chain(Recipe.load(path))
    assert chain.training_options()["steps"] > 0
    assert chain.recipe.training.targets


def test_a_recipes_file_runs_once_however_often_it_is_named(command):
    Path("mine.py").write_text("def pace(clip):\n    return 1.0\n")
    Path("own.toml").write_text(
        OWN_RECIPE.replace("[corpus]", 'success = "mine.py:pace"\n[corpus]')
    )
    chain = Chain(Recipe.load("own.toml"))
    assert chain.success is chain.measures["[red]pace"]


def test_the_demo_is_the_pendulum_recipe():
    packaged = Path(rba_gym.__file__).parent / "cli" / "demo.toml"
    assert packaged.read_text("utf-8") == (RECIPES / "pendulum.toml").read_text("utf-8")


def test_simulated_labels_replace_only_their_own_kind(command):
    for seed in (0, 1):
        assert "simulated labels" in command(f"collect own.toml --labels labels.csv --seed {seed}")
    for text in (Path("labels.csv").read_text() + "x,c1,c2,a\n", "attribute,a,b,stronger\nx,1,2,a"):
        Path("labels.csv").write_text(text)
        assert "a person's answers" in command("collect own.toml --labels labels.csv")
        assert Path("labels.csv").read_text() == text


def test_a_command_leaves_no_file_of_the_users_unflushed(tmp_path):
    logging = "LOG = open('log', 'w')\ndef pace(clip):\n    return LOG.write('x')\n"
    (tmp_path / "mine.py").write_text(logging)
    recipe = OWN_RECIPE.replace("mine.py", "mine").replace("Drift-v0", "CartPole-v1")
    (tmp_path / "own.toml").write_text(recipe)
    subprocess.run(
        [sys.executable, "-m", "rba_gym", "collect", "own.toml"], cwd=tmp_path, check=True
    )
    assert (tmp_path / "log").read_text() == "x"


def test_a_sweep_uses_the_recipes_algorithm_and_notices_an_edited_rule(command):
    rule = OWN_RECIPE.replace("[corpus]", 'success = "rule.py:done"\n[corpus]')
    Path("own.toml").write_text(rule + 'algorithm = "td3"')
    Path("rule.py").write_text("def done(clip):\n    return len(clip) > 1\n")
    line = "sweep own.toml --grid 1 --reward native --workers 1"
    assert "td3" in command(line)
    Path("rule.py").write_text("def done(clip):\n    return len(clip) > 2\n")
    assert "a sweep with other success" in command(line)
