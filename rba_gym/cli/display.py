"""Tables for the terminal. Names are the user's text, so nothing is read as markup."""

from collections import Counter
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    import pandas as pd

    from rba_gym.attributes.model import AttributeModel
    from rba_gym.data.clips import Clips


def say(message: str | Table) -> None:
    Console(markup=False, emoji=False, highlight=False).print(
        message, soft_wrap=isinstance(message, str)
    )


def show_corpus(clips: "Clips") -> None:
    endings = {clip.episode or clip.id: clip.ending for clip in clips if clip.ending}.values()
    words: dict[bool | None, str] = {True: "succeeded", False: "failed"}
    counts = Counter(
        words.get(x.success, "terminated" if x.terminated else "reached the time limit")
        for x in endings
    )
    say(f"Of {len(endings)} episodes, {', '.join(f'{n} {how}' for how, n in counts.items())}.")


def show_model(model: "AttributeModel") -> None:
    table = Table("attribute", "labels", "held-out agreement", "wrong labels (est.)", "inputs used")
    for name, report in model.report.items():
        shares = f"{report.agreement:.0%}", f"{report.mistake_rate:.0%}"
        table.add_row(name, str(report.labels), *shares, ", ".join(report.inputs))
    say(table)


def show_results(results: "pd.DataFrame") -> None:
    has_truth = "coarse_hit" in results
    if has_truth:
        columns = ("true value wanted", "true value achieved", "error / range", "hits")
        table = Table(
            "attribute", "asked", *columns, caption="A hit: finished, all errors within 10%."
        )
    else:
        caption = "These are the model's own estimates, not true values."
        table = Table("attribute", "asked", "estimated strength", "finished", caption=caption)
    for _, episodes in results.groupby("target"):
        mean = episodes.dropna(axis=1).mean()
        count = f"{episodes['coarse_hit' if has_truth else 'finished'].sum()}/{len(episodes)}"
        for name in (key.removeprefix("asked/") for key in mean.index if key.startswith("asked/")):
            cells = [f"{mean[f'estimated/{name}']:.2f}"]
            if has_truth:
                cells = [f"{mean[f'{kind}/{name}']:.3g}" for kind in ("wanted", "achieved")]
                cells.append(f"{mean[f'error/{name}']:.1%}")
            table.add_row(name, f"{mean[f'asked/{name}']:.2f}", *cells, count)
            count = ""
        table.add_section()
    say(table)


def show_sweep(results: "pd.DataFrame") -> None:
    done, has_truth = results[results["failure"] == ""], "coarse_hit" in results
    columns = ("coarse_hit", "fine_hit", "error") if has_truth else ("trusted", "estimated_miss")
    caption = "True attributes." if has_truth else "The model's own estimates, not true values."
    table = Table("reward", "algorithm", *(x.replace("_", " ") for x in columns), caption=caption)
    for method, rows in done.groupby(["reward", "algorithm"], sort=False):
        table.add_row(*map(str, method), *(f"{rows[x].mean():.1%}" for x in columns))
    say(table)


def show_verdict(results: "pd.DataFrame", finishing: str) -> None:
    from rba_gym.agents.trust import verdict

    miss, spread, outside = results[["estimated_miss", "disagreement", "outside"]].median()
    say(f"Estimated miss: {miss:.1%} of a range. Ensemble disagreement: {spread:.1%}.")
    say(f"Steps outside the corpus: {outside:.0%}. To finish is to {finishing}.")
    say(f"{'Without the true values above: ' * ('coarse_hit' in results)}{verdict(results)}")
