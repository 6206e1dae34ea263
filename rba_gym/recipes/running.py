"""A recipe from start to finish, with everything that it makes kept in one folder."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from rba_gym.agents.evaluation import evaluate
from rba_gym.attributes.model import AttributeModel
from rba_gym.data.tables import write_table
from rba_gym.recipes.chain import Chain
from rba_gym.recipes.plots import plot_results, save_figure
from rba_gym.storage import read_record, staged, write_record

_RECORD = "run.json"
_OUTPUTS = ("clips.rba", "labels.csv", "model.rba", "results.csv", "results.png", "agent-*.rba")


def run_recipe(
    chain: Chain, out: Path, seed: int, on_model: Callable[[AttributeModel], None]
) -> pd.DataFrame:
    """Collect, label, fit, then train and judge an agent for each of the recipe's targets."""
    recipe = chain.recipe
    if not recipe.training.targets:
        raise ValueError(
            "The recipe has no targets. Under [training], add a line like "
            f"targets = [{{ {next(iter(recipe.attributes))} = 0.8 }}]"
        )
    chain.training_options()
    _earlier_files(out)
    # An earlier run's results stay whole until this one's are.
    with staged(out) as stage:
        results = _run(chain, stage, seed, on_model)
        files = _digests(stage)
        write_record(stage / _RECORD, {"recipe": recipe.model_dump(), "seed": seed, "files": files})
        earlier = _earlier_files(out)  # Again, since the user may have edited some meanwhile.
    for name in earlier - files.keys():
        (out / name).unlink()
    return results


def _digests(out: Path) -> dict[str, str]:
    paths = (path for pattern in _OUTPUTS for path in out.glob(pattern))
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


def _earlier_files(out: Path) -> set[str]:
    """Those of an earlier run. One that the user wrote or changed is never replaced."""
    record, found = out / _RECORD, _digests(out)
    ours = read_record(record, ["files"])["files"] if record.exists() else {}
    if foreign := [name for name in found if found[name] != ours.get(name)]:
        raise ValueError(
            f"{str(out / foreign[0])!r} is not from an earlier run, and would be replaced. "
            "Move it, or choose another --out."
        )
    return set(found)


def _run(
    chain: Chain, out: Path, seed: int, on_model: Callable[[AttributeModel], None]
) -> pd.DataFrame:
    recipe = chain.recipe
    clips = chain.corpus(seed)
    clips.save(out / "clips.rba")
    labels = chain.label(clips, seed)
    labels.write_csv(out / "labels.csv")
    model = chain.fit(clips, labels, seed)
    model.save(out / "model.rba")
    on_model(model)
    truth, targets = chain.truth(clips), recipe.training.targets
    if recipe.training.from_corpus:
        agent = chain.train(model, None, seed, clips=clips)
        agent.save(out / "agent-any.rba")
        results = evaluate(agent, targets, truth=truth)
    else:
        tables = []
        for number, target in enumerate(targets):
            agent = chain.train(model, target, seed, keep_best=False)
            agent.save(out / f"agent-{number}.rba")
            tables.append(evaluate(agent, truth=truth).assign(target=number))
        results = pd.concat(tables, ignore_index=True)
    write_table(out / "results.csv", results.columns, results.itertuples(index=False))
    save_figure(plot_results(recipe, truth, results), out / "results.png")
    return results
