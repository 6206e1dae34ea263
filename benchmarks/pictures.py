"""Redraw the pictures in docs/images, with the shipped agents."""

from itertools import combinations

import gymnasium as gym
import numpy as np
from common import ROOT, TASKS, chain_of
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont, ImageOps

import rba_gym
from rba_gym import tabular
from rba_gym.recipes.plots import plot_corpus, save_figure

FOLDER = ROOT / "docs" / "images"
LOW, HIGH = 0.05, 0.95


def frames(chain, agent, attribute, strength):
    """The median of nine episodes at one strength, with the other attributes near the middle."""
    model = agent.model
    column = model.attributes.index(attribute)
    weights = np.where(np.arange(len(model.attributes)) == column, 4.0, 1.0)
    aim = np.where(weights > 1, strength, 0.5)
    nearest = (np.abs(model.reference_strengths - aim) @ weights).argmin()
    target = dict(zip(model.attributes, model.reference_strengths[nearest], strict=True))
    env = agent.wrap(gym.make(chain.env.id, render_mode="rgb_array"), target)
    typical = sorted(agent.rollout(target, 9), key=lambda clip: clip.infos[attribute][-1])[4]
    observation, _ = env.reset(seed=typical.seed)
    images, done = [env.render()], False
    while not done:
        observation, _, terminated, truncated, info = env.step(agent.predict(observation)[0])
        images.append(env.render())
        done = terminated or truncated
    unit = chain.recipe.attributes[attribute].unit.replace("²", "^2")
    caption = f"{'more' if strength > 0.5 else 'less'} {attribute}: {info[attribute]:.2g} {unit}"
    captioned = [
        ImageOps.expand(Image.fromarray(image), (2, 24, 2, 2), "white") for image in images
    ]
    for image in captioned:
        ImageDraw.Draw(image).text((6, 4), caption, "black", ImageFont.load_default(15))
    return [np.asarray(image) for image in captioned], env.metadata["render_fps"]


def animate(name):
    chain, agent = chain_of(name), rba_gym.Agent.load(name)
    for attribute in agent.model.attributes:
        (low, fps), (high, _) = (frames(chain, agent, attribute, x) for x in (LOW, HIGH))
        join = np.vstack if low[0].shape[1] > 1.5 * low[0].shape[0] else np.hstack
        pairs = [
            Image.fromarray(join([side[min(step, len(side) - 1)] for side in (low, high)]))
            for step in range(max(len(low), len(high)) + fps)
        ]
        palette = pairs[len(pairs) // 2].quantize(48)
        first, *rest = (pair.quantize(palette=palette, dither=Image.Dither.NONE) for pair in pairs)
        path = FOLDER / f"{name}-{attribute}.gif"
        first.save(path, save_all=True, append_images=rest, duration=1000 // fps, loop=0)


def corpora():
    figure = Figure(figsize=(12, 9.5), dpi=80, layout="constrained")
    panels = iter(figure.subplots(3, 3).ravel())
    for name in (*TASKS, "student"):
        chain = chain_of(name)
        truth = chain.truth(chain.corpus(0))
        for x, y in combinations(truth.measures, 2):
            plot_corpus(axes := next(panels), chain.recipe, truth, x, y)
            axes.set_title(
                f"{name}: r = {np.corrcoef(truth.reference[x], truth.reference[y])[0, 1]:.2f}"
            )
    save_figure(figure, FOLDER / "corpora.png")


FOLDER.mkdir(exist_ok=True)
corpora()
for env_id, solve, file in (
    ("StudentProcess-v0", tabular.policy_values, "student-process.png"),
    ("Student-v0", tabular.value_iteration, "student-decisions.png"),
):
    student = gym.make(env_id)
    save_figure(tabular.draw(student, solve(student).v), FOLDER / file)
for task in ("student", *TASKS):
    animate(task)
