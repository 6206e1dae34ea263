"""Milliseconds from a key press until the next pair is on the page, and importing 1M steps."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table
from playwright.sync_api import sync_playwright

import rba_gym
from rba_gym.app.labelling import labelling_page
from rba_gym.envs.lane_change import LaneChangeDemonstrator

ENV, ANSWERS, WATCHING = "LaneChange-v0", 30, 1.0
PRESS = """async (key) => {
  const shown = () => document.querySelector("#clips img");
  const [before, start] = [shown(), performance.now()];
  dispatchEvent(new KeyboardEvent("keydown", { key }));
  while (shown() === before) await new Promise((go) => setTimeout(go, 1));
  await Promise.all([...document.querySelectorAll("#clips img")].map((image) => image.decode()));
  return performance.now() - start;
}"""

rows, corpus = [], rba_gym.collect(ENV, LaneChangeDemonstrator(), episodes=10_000)
with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    for count in (400, 10_000):
        out, waits = Path(folder, f"{count}.csv"), []
        with labelling_page(
            corpus[:count], ["gap"], rba_gym.Labels(), ENV, out, 0, False
        ) as address:
            page.goto(address)
            page.wait_for_selector("#clips img")
            for number in range(ANSWERS):
                time.sleep(WATCHING)
                waits.append(page.evaluate(PRESS, ("ArrowLeft", "ArrowRight")[number % 2]))
            page.goto("about:blank")
        rows.append([count, f"{np.median(waits):.0f}", f"{max(waits):.0f}"])
    print_table(["Clips", "Median (ms)", "Slowest (ms)"], rows)

    steps, rng, rows = np.arange(1_000_000), np.random.default_rng(0), []
    states, moves = (rng.normal(size=(len(steps), n)).astype(np.float32) for n in (17, 6))
    log = pd.DataFrame(
        np.hstack([states, moves]),
        columns=[*map(str, range(17)), *(f"action_{i}" for i in range(6))],
    )
    log["episode"] = steps // 200
    log.to_parquet(Path(folder, "log.parquet"))
    log.round(5).to_csv(Path(folder, "log.csv"), index=False)
    np.savez(
        Path(folder, "d4rl.npz"), observations=states, actions=moves, timeouts=steps % 200 == 199
    )
    for name in ("d4rl.npz", "log.parquet", "log.csv"):
        start = time.perf_counter()
        assert len(rba_gym.import_clips(Path(folder, name))) == 5_000
        rows.append([name, f"{time.perf_counter() - start:.1f}"])
    print_table(["1M steps of 23 columns", "Seconds"], rows)
