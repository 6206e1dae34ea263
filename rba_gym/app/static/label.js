import { $, act, call, clipAddress, element } from "./common.js";

const KEYS = { ArrowLeft: "a", ArrowRight: "b", ArrowDown: "tie", ArrowUp: "unsure", u: "undo" };
const AHEAD = 2;
// This tab's own state, which survives a reload.
const tab = JSON.parse(sessionStorage.tab ?? '{"attribute": "", "size": 2, "answered": []}');
const remember = () => (sessionStorage.tab = JSON.stringify(tab));
let free, current, order, coming = [];

async function withPictures(question) {
  if (!question) return null;
  const fetched = question.clips.map(async (id) => {
    const response = await fetch(clipAddress(id));
    if (!response.ok) throw new Error("A clip could not be shown. Reload the page.");
    return response.blob();
  });
  return { ...question, pictures: await Promise.all(fetched) };
}

function fetchQuestion() {
  const query = new URLSearchParams({ attribute: tab.attribute, size: tab.size });
  return call(`/api/question?${query}`).then(withPictures);
}

const sameQuestion = (x, y) =>
  x.attribute === y.attribute && x.clips.length === y.clips.length && x.clips.every((id) => y.clips.includes(id));

async function next() {
  let question = await coming.shift();
  if (!question || tab.answered.some((x) => sameQuestion(x, question))) question = await fetchQuestion();
  show(question);
  // Videos are made while the user watches the present ones.
  while (free && question && coming.length < AHEAD) coming.push(fetchQuestion().catch(() => null));
}

function show(question) {
  for (const image of $("clips").querySelectorAll("img")) URL.revokeObjectURL(image.src);
  [current, order] = [question, []];
  const several = question?.clips.length > 2;
  const idle = !free ? "Waiting for the next question…"
    : tab.attribute ? "Every comparison has been made." : "Add an attribute to begin.";
  $("question").textContent = !question ? idle
    : several ? `Click them in order, from most ${question.attribute} to least.`
    : `Which has more ${question.attribute}?`;
  $("clips").classList.toggle("many", several);
  $("clips").replaceChildren(...(question?.pictures ?? []).map((picture, place) =>
    element("button", { className: "clip", onclick: () => pick(place) },
      element("img", { src: URL.createObjectURL(picture), alt: `Clip ${place + 1}` }),
      element("span", { hidden: !several }, `key ${place + 1}`))));
  for (const id of ["a", "b", "tie"]) $(id).hidden = several;
  for (const id of ["a", "b", "tie", "unsure"]) $(id).disabled = !question;
  $("undo").disabled = !free || !tab.answered.length;
  $("traces").textContent = "";
  if (question?.pictures[0].type.includes("svg")) {
    call("/api/problem").then((why) => ($("traces").textContent = `Traces, for lack of video. ${why}`));
  }
}

function pick(place) {
  if (!current || place >= current.clips.length || order.includes(place)) return;
  if (current.clips.length === 2) return answer("ab"[place]);
  const tile = $("clips").children[place];
  tile.ariaPressed = true;
  tile.querySelector("span").textContent = order.length ? `place ${order.length + 1}` : "most";
  order.push(place);
  $("undo").disabled = false;
  const left = [...current.clips.keys()].filter((other) => !order.includes(other));
  if (left.length <= 1) answer("order", [...order, ...left].map((other) => current.clips[other]));
}

const answer = (given, clips = current?.clips) => current && act(async () => {
  const { kept } = await call("/api/answer", { attribute: current.attribute, clips, answer: given });
  if (kept) tab.answered.push({ attribute: current.attribute, clips: current.clips });
  else $("message").textContent = "That comparison already had another answer, which stands.";
  remember();
  await next();
  await showStatus();
});

const undo = () => act(async () => {
  if (order.length) return show(current);
  const last = tab.answered.at(-1);
  if (!free || !last) return;
  await call("/api/undo", last);
  tab.answered.pop();
  remember();
  if (current) coming.unshift(current);
  show(await withPictures(last));
  await showStatus();
});

async function showStatus() {
  const status = await call(`/api/status?${new URLSearchParams({ attribute: tab.attribute })}`);
  $("choices").hidden = !(free = status.free);
  const counts = JSON.stringify([tab.attribute, status.attributes]);
  if ($("attributes").dataset.shown !== counts) {
    $("attributes").dataset.shown = counts;
    $("attributes").replaceChildren(...status.attributes.map(([name, count]) =>
      element("button", { ariaPressed: name === tab.attribute, onclick: () => choose({ attribute: name }) },
        name, element("small", {}, ` ${count}`))));
  }
  const change = `The last 20 labels changed ${(100 * status.change).toFixed(1)}% of the ranking.`;
  $("progress").className = status.settled ? "settled" : "quiet";
  $("progress").textContent = !free ? `${status.labels} answers saved.`
    : status.fault ? `Pairs are random, since the model cannot be fitted. ${status.fault}`
    : status.settled ? `More labels have stopped helping. ${change}`
    : status.change == null ? "Every answer is saved at once. After 30, this line shows whether more still help."
    : `Keep going. ${change}`;
  return status;
}

const choose = (changes) => act(async () => {
  // Asked first, so that a name which the server refuses is never remembered.
  await call(`/api/status?${new URLSearchParams({ attribute: changes.attribute ?? "" })}`);
  Object.assign(tab, changes);
  const status = await showStatus();
  const same = ([name]) => name.toLowerCase() === tab.attribute.toLowerCase();
  tab.attribute = (status.attributes.find(same) ?? status.attributes[0])?.[0] ?? "";
  $("several").checked = tab.size > 2;
  coming = [];
  remember();
  await next();
  await showStatus();
});

for (const id of ["a", "b", "tie", "unsure"]) $(id).onclick = () => answer(id);
$("undo").onclick = undo;
$("several").onchange = () => choose({ size: $("several").checked ? 4 : 2 });
$("add").onsubmit = (event) => {
  event.preventDefault();
  choose({ attribute: $("name").value.trim().normalize() });
  $("name").value = "";
  $("name").blur();
};
addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target === $("name")) return;
  const button = $(KEYS[event.key] ?? KEYS[event.key.toLowerCase()]);
  if (/^[1-8]$/.test(event.key)) pick(event.key - 1);
  else if (button && !button.hidden) {
    event.preventDefault();
    button.id === "undo" ? undo() : button.click();
  }
});
setInterval(() => (free || current ? showStatus() : fetchQuestion().then((x) => x && !current && show(x))).catch(() => {}), 500);
choose({});
