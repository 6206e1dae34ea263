"""A sweep's report: one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rba_gym.storage import atomic_write
from rba_gym.sweeps import figures
from rba_gym.sweeps.job import Result, Setup
from rba_gym.sweeps.record import RECORD
from rba_gym.sweeps.statistics import attributes_of, mean_with_interval

_TRUE_RATES = {"coarse_hit": "Coarse hits", "fine_hit": "Fine hits", "finished": "Finished"}
_ESTIMATED_RATES = {"trusted": "Trusted by the verdict", "finished": "Finished"}


def write_report(
    path: Path,
    table: pd.DataFrame,
    results: Sequence[tuple[str, Result]],
    setup: Setup | None,
    failures: Mapping[Path, str],
) -> None:
    """Write the page, given each finished job's method and result, and the first seed's setup."""
    context: dict[str, Any] = {
        "title": path.parent.resolve().name,
        "failures": {file.stem: reason for file, reason in failures.items()},
        "settings": path.with_name(RECORD).read_text("utf-8"),
        "versions": {", ".join(map(" ".join, result.versions.items())) for _, result in results},
        "seeds": table["seed"].nunique(),
        "targets": table["target"].nunique(),
        "mode": table["mode"][0],
    }
    if results and setup:
        with matplotlib.rc_context({"text.parse_math": False}):  # Names are text, "$" and all.
            context |= _findings(table[table["failure"] == ""], results, setup)
    source = Path(__file__).with_name("report.html").read_text("utf-8")
    page = jinja2.Environment(autoescape=True).from_string(source).render(context)
    with atomic_write(path) as file:
        file.write(page.encode())


def _findings(
    table: pd.DataFrame, results: Sequence[tuple[str, Result]], setup: Setup
) -> dict[str, Any]:
    table = table.astype({"trusted": float})
    groups = table.groupby(table["reward"] + " (" + table["algorithm"] + ")", sort=False)
    methods = {str(name): rows for name, rows in groups}
    rates = _TRUE_RATES if setup.truth else _ESTIMATED_RATES
    reference = dict(zip(setup.model.attributes, setup.model.reference_strengths.T, strict=True))
    if truth := setup.truth:
        reference = {name: truth.strengths(name, truth.reference[name]) for name in reference}
    curves = [(method, result.curve) for method, result in results if len(result.curve) > 1]
    miss = "error" if setup.truth else "estimated_miss"
    columns = {**rates, miss: "Mean error" if setup.truth else "Estimated miss"}
    return {
        "has_truth": bool(setup.truth),
        "columns": [*columns.values(), "Native return"],
        "summary": {
            name: [*(_cell(rows, x, ".1%") for x in columns), _cell(rows, "native_return", ".4g")]
            for name, rows in methods.items()
        },
        "rates": _embedded(figures.rates(methods, rates)),
        "achieved": _embedded(figures.asked_against_achieved(methods)),
        "drag": _embedded(figures.dragging(methods)),
        "reach": _embedded(figures.reachable(methods, reference)),
        "cost": _embedded(figures.native_cost(methods)),
        "learning": _embedded(figures.learning(methods, curves)) if curves else None,
        "videos": _videos(results),
    }


def _cell(rows: pd.DataFrame, column: str, style: str) -> str:
    mean, low, high = mean_with_interval(rows, column)
    return format(mean, style) + ("" if np.isnan(low) else f" ({low:{style}} to {high:{style}})")


def _videos(results: Sequence[tuple[str, Result]]) -> dict[str, list[tuple[str, str]]]:
    """Each method's captions and videos."""
    shown: dict[str, list[tuple[str, str]]] = {}
    for method, result in results:
        for number, video in result.videos.items():
            row = result.table.set_index("target").loc[number].dropna()
            names = (name for name in attributes_of(result.table) if f"asked/{name}" in row)
            caption = ", ".join(f"{name} {row[f'asked/{name}']:.2g}" for name in names)
            shown.setdefault(method, []).append((caption, _data_url("webp", video)))
    return shown


def _embedded(figure: Figure) -> str:
    figure.savefig(file := io.BytesIO(), format="png")
    return _data_url("png", file.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
