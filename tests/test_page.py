"""The page, end to end: the real command, driven by headless Chromium."""

import http.client
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from toys import Drift, pace

import rba_gym
from rba_gym import Labels
from rba_gym.app.answers import Answers
from rba_gym.app.labelling import labelling_page
from rba_gym.attributes.choosing import Chooser
from rba_gym.data.labellers import ask
from rba_gym.envs.lane_change import LaneChangeDemonstrator

MARKUP = "=<img src=x onerror=document.title='run'>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def running(*arguments, port=0):
    command = [sys.executable, "-u", "-m", "rba_gym", *arguments, "--port", port, "--no-browse"]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http\S+", process.stdout.readline())[0]
        finally:
            process.kill()


def idle(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press(page, *keys):
    for key in keys:
        idle(page)
        page.keyboard.press(key)
    idle(page)


def test_labelling_survives_two_tabs_a_reload_and_a_killed_server(browser, tmp_path):
    clips = rba_gym.collect("LaneChange-v0", LaneChangeDemonstrator(), episodes=30, window=8)
    clips.save(tmp_path / "clips.rba")
    out = tmp_path / "labels.csv"
    command = ["label", tmp_path / "clips.rba", "--env", "LaneChange-v0", "--out", out]
    page, other, requests = browser.new_page(), browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    with running(*command) as address:
        page.goto(address)
        idle(page)
        page.fill("#name", MARKUP)
        press(page, "Enter", "ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown")
        expect(page.locator("#question")).to_have_text(f"Which has more {MARKUP}?")
        expect(page.locator("#traces")).to_be_empty()
        assert (
            page.locator("#clips img").first.evaluate("x => x.decode().then(() => x.naturalWidth)")
            == 512
        )
        assert [label.stronger for label in Labels.read_csv(out)] == ["a", "b", "tie"]
        page.reload()
        press(page, "u")
        other.goto(address)
        press(other, "ArrowRight")
    press(page, "ArrowLeft")
    expect(page.locator("#message")).to_contain_text("not answering")
    with running(*command, port=urlsplit(address).port):
        press(page, "ArrowLeft")
        page.check("#several")
        press(page, "3", "1", "4")
    labels = Labels.read_csv(out)
    assert [label.stronger for label in labels] == ["a", "b", "b", "a", *["a"] * 6]
    assert len({label.a for label in labels.pairs[4:7]}) == 1
    assert (labels.attributes, page.title()) == ((MARKUP,), "Label clips")
    assert f"'{MARKUP}" in out.read_text()
    assert all(url.removeprefix("blob:").startswith(address) for url in requests)


def test_steering_by_button_slider_and_text_is_saved_and_not_doubled(browser, tmp_path):
    page, stale = browser.new_page(), browser.new_page()
    with running("steer", "lane-change", "--web", "--out", tmp_path) as address:
        for tab in (page, stale):
            tab.goto(address)
            idle(tab)
        for tab in (page, stale):
            tab.get_by_label("much more gap", exact=True).click()
            idle(tab)
        expect(stale.locator("#message")).to_contain_text("already moved on")
        page.get_by_label("sharpness", exact=True).fill("0.9")
        for text in ("less gap", "gap ok"):
            idle(page)
            page.fill("#text", text)
            press(page, "Enter")
        page.click("#undo")
        history = ["gap: much more", "sharpness: 0.9", "“less gap” → gap: less"]
        expect(page.locator("#history li")).to_have_text(history)
        line = page.inner_text("#python")
    assert "'sharpness': 0.9" in line
    assert rba_gym.Steering.load(tmp_path / "steering.rba", "lane-change").python() == line


def test_the_page_answers_refines_questions_with_traces(browser, model, clips, labels, tmp_path):
    def refine():
        done.append(
            rba_gym.refine(Drift, model, clips, labels, person, budget=2, rounds=1, steps=0)
        )

    done, page = [], browser.new_page()
    with rba_gym.BrowserLabeller(Drift, tmp_path / "answers.csv", browse=False) as person:
        (thread := threading.Thread(target=refine, daemon=True)).start()
        page.goto(person.address)
        for key in ("ArrowLeft", "ArrowUp", "ArrowRight", "ArrowDown"):
            expect(page.locator("#traces")).to_contain_text("for lack of video")
            press(page, key)
        thread.join()
    new = done[0].labels.pairs[len(labels) :]
    assert [(x.attribute, x.stronger) for x in new] == [
        ("pace", "a"),
        ("lateral", "b"),
        ("lateral", "tie"),
    ]


def test_the_server_refuses_other_sites_other_files_and_a_second_writer(clips, tmp_path):
    def page():
        return labelling_page(clips, ["pace"], Labels(), None, tmp_path / "labels.csv", 0, False)

    def status(path, body=None, **headers):
        connection = http.client.HTTPConnection(urlsplit(address).netloc)
        headers = {"Content-Type": "application/json"} | {
            k.replace("_", "-"): v for k, v in headers.items()
        }
        connection.request("POST" if body else "GET", path, body, headers)
        return connection.getresponse().status

    with page() as address:
        a, b = clips.ids[:2]
        answer = f'{{"attribute": "pace", "clips": ["{a}", "{b}"], "answer": "a"}}'
        assert address.startswith("http://127.0.0.1:")
        assert status("/api/status", Host="elsewhere.test") == 403
        assert status("/api/status", Sec_Fetch_Site="cross-site") == 403
        assert status("/api/answer", answer, Origin="http://elsewhere.test") == 403
        assert status("/clip?id=labels.csv") == status("/static/../server.py") == 404
        assert status("/api/answer", answer.replace(a, "unknown")) == 400
        assert not (tmp_path / "labels.csv").exists()
        assert status("/api/answer", answer) == status("/api/answer", answer) == 200
        assert len(Labels.read_csv(tmp_path / "labels.csv")) == 1
        with pytest.raises(ValueError, match="Another page is writing"), page():
            pass


def test_a_label_file_that_the_page_did_not_write_is_left_alone(labels, tmp_path):
    labels.write_csv(tmp_path / "mine.csv")
    with pytest.raises(ValueError, match="as earlier labels"):
        Answers(tmp_path / "mine.csv")


def test_chosen_pairs_become_close_calls_and_the_ranking_settles(clips):
    chooser, labels = Chooser(clips), Labels()
    labeller = rba_gym.SimulatedLabeller({"pace": pace})
    for number in range(60):
        pair = chooser.choose(2, {frozenset(label[1:3]) for label in labels})
        labels = ask(labeller, clips, [("pace", *pair)], labels)
        if number % 5 == 4:
            chooser.learn(labels)
            assert number > 25 or not chooser.progress.settled
    gaps = [abs(pace(clips[label.a]) - pace(clips[label.b])) for label in labels]
    assert sorted(gaps[30:])[15] < sorted(gaps[:10])[5] / 3
    assert chooser.progress.settled


def test_ties_at_first_do_not_stop_the_chooser(clips, labels):
    paces = [label for label in labels if label.attribute == "pace"]
    ties = [label._replace(stronger="tie") for label in paces[:12]]
    (chooser := Chooser(clips)).learn(Labels((*ties, *paces[12:32])))
    assert (chooser.progress.labels, chooser.progress.change) == (32, None)


def test_blank_rows_are_asked_first_and_are_no_labels(browser, clips, tmp_path):
    clips.save(tmp_path / "clips.rba")
    a, b, c, d = clips.ids[:4]
    rows = f"attribute,a,b,stronger\npace,{a},{b},\npace,{a},{c},a\nPace,{c},{d}\n"
    (asked := tmp_path / "questions.csv").write_text(rows)
    assert len(Labels.read_csv(asked)) == 1
    page, out = browser.new_page(), tmp_path / "labels.csv"
    with running("label", tmp_path / "clips.rba", asked, "--out", out) as address:
        page.goto(address)
        press(page, "ArrowLeft", "ArrowRight")
    assert Labels.read_csv(out).pairs == (("pace", a, b, "a"), ("pace", c, d, "b"))


def test_a_closed_page_says_so_and_can_open_again(clips, tmp_path):
    person = rba_gym.BrowserLabeller(out=tmp_path / "answers.csv", browse=False)
    for _ in range(2):
        with person:
            assert person("pace", clips[0], clips[0]) == "tie"
        with pytest.raises(ValueError, match="not open"):
            person("pace", clips[0], clips[1])


def test_another_environment_than_the_clips_is_refused(clips, tmp_path):
    page = labelling_page(clips, [], Labels(), "Pendulum-v1", tmp_path / "x.csv", 0, False)
    with pytest.raises(ValueError, match="not the environment's"), page:
        pass
