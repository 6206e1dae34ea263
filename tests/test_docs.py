"""The manual's examples run, with their training cut short."""

import doctest
import importlib
import pkgutil
import re
from functools import partial
from pathlib import Path

import gymnasium as gym
import pytest
import yaml
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.monitor import Monitor
from toys import play

import rba_gym

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for algorithm in (PPO, SAC):
        learn = algorithm.learn
        monkeypatch.setattr(
            algorithm,
            "learn",
            lambda self, steps, learn=learn, **options: learn(self, min(steps, 120), **options),
        )
    monkeypatch.setattr("rba_gym.agents.cloning._MAX_UPDATES", 200)
    # A sweep's workers would not see the shortened training.
    monkeypatch.setattr(rba_gym, "sweep", partial(rba_gym.sweep, workers=1), raising=False)
    names = {}
    exec("\n".join(EXAMPLE.findall(page.read_text("utf-8"))), names)
    assert "rba_gym" in names or "tabular" in names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists()


def test_the_zoo_config_wraps_as_the_zoo_does():
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/integrations.md").read_text("utf-8"), re.S)
    ((env_id, config),) = yaml.safe_load(text[1]).items()
    ((path, options),) = config["env_wrapper"][0].items()
    env = pkgutil.resolve_name(path)(Monitor(gym.make(env_id)), **options)
    rewards, info = play(env, lambda _: env.action_space.low)
    assert info["episode"]["r"] == pytest.approx(rewards.sum())


def test_docstring_examples_give_what_they_show():
    modules = pkgutil.walk_packages(rba_gym.__path__, "rba_gym.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert not any(result.failed for result in results)
