import { $, act, call, clipAddress, element } from "./common.js";

const REMARKS = ["much less", "less", "more", "much more"];
let state;

const take = (turn) => act(async () => {
  const view = await call("/api/turn", { state, ...turn });
  if (typeof turn.remarks === "string" && !view.unclear) $("text").value = "";
  show(view);
});

function attribute([name, description, strength]) {
  const slider = element("input", { type: "range", min: 0, max: 1, step: 0.01, ariaLabel: name });
  slider.value = strength;
  slider.onchange = () => take({ target: { [name]: slider.valueAsNumber } });
  const buttons = REMARKS.map((remark) =>
    element("button", { ariaLabel: `${remark} ${name}`, onclick: () => take({ remarks: { [name]: remark } }) }, remark));
  return element("div", { className: "attribute" },
    element("div", { className: "row" }, element("b", {}, name), element("small", {}, description)),
    element("div", { className: "row" }, slider, strength.toFixed(2)),
    element("div", { className: "row" }, ...buttons));
}

function pastTurn({ text, remarks, chosen }) {
  const said = Object.entries({ ...remarks, ...chosen }).map((pair) => pair.join(": ")).join("; ");
  return element("li", {}, text ? `“${text}” → ${said}` : said);
}

function show(view) {
  state = view.state;
  $("behaviour").src = clipAddress(view.clip);
  $("attributes").replaceChildren(...view.attributes.map(attribute));
  $("history").replaceChildren(...view.history.map(pastTurn));
  $("message").textContent = view.notes.join("\n");
  $("python").textContent = view.python;
  $("undo").disabled = !view.history.length;
}

$("say").onsubmit = (event) => {
  event.preventDefault();
  take({ remarks: $("text").value });
};
$("undo").onclick = () => take({ undo: true });
act(async () => show(await call("/api/state")));
