"""A recipe from start to finish, with everything that it makes kept in one folder."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from rba_gym.agents.evaluation import evaluate
from rba_gym.attributes.model import AttributeModel
from rba_gym.data.tables import write_table
from rba_gym.recipes.chain import Chain
from rba_gym.recipes.plots import plot_results, save_figure
from rba_gym.storage import atomic_write

_MARKER = "recipe.json"
_OUTPUTS = ("clips.rba", "labels.csv", "model.rba", "results.csv", "results.png", "agent-*.rba")


def run_recipe(
    chain: Chain, out: Path, seed: int, on_model: Callable[[AttributeModel], None]
) -> pd.DataFrame:
    """Collect, label, fit, then train and judge an agent for each of the recipe's targets."""
    recipe = chain.recipe
    if not recipe.training.targets:
        raise ValueError("The recipe has no targets. List some under `training.targets`.")
    chain.training_options()
    existing = [path for pattern in _OUTPUTS for path in out.glob(pattern)]
    if existing and not (out / _MARKER).exists():
        raise ValueError(f"{str(existing[0])!r} is not from an earlier run. Choose another --out.")
    with atomic_write(out / _MARKER) as file:
        file.write(recipe.model_dump_json(indent=2).encode())
    clips = chain.corpus(seed)
    clips.save(out / "clips.rba")
    labels = chain.label(clips, seed)
    labels.write_csv(out / "labels.csv")
    model = chain.fit(clips, labels, seed)
    model.save(out / "model.rba")
    on_model(model)
    truth, tables = chain.truth(clips), []
    for number, target in enumerate(recipe.training.targets):
        agent = chain.train(model, target, seed)
        agent.save(out / f"agent-{number}.rba")
        tables.append(evaluate(agent, truth=truth).assign(target=number))
    results = pd.concat(tables, ignore_index=True)
    write_table(out / "results.csv", results.columns, results.itertuples(index=False))
    save_figure(plot_results(recipe, truth, results), out / "results.png")
    return results
