"use strict";
// Text reaches the page only as text nodes, so nothing that a model wrote can become markup.

const PAGE_SIZE = 25;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const number = (count) => count.toLocaleString("en");
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

function turn(kind, title, text) {
  return element("div", `turn ${kind}`, element("span", "", title), element("pre", "", text || "(empty)"));
}

function facts(pairs) {
  const known = pairs.filter(([, value]) => value !== undefined);
  const entries = known.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", asText(value))]);
  return element("dl", "facts", entries);
}

function conversation(view) {
  const turns = view.messages.flatMap((message) => {
    const calls = message.tool_calls ?? [];
    return [
      message.reasoning && turn("reasoning", "reasoning", message.reasoning),
      (message.content || !calls.length) && turn(message.role, message.role, message.content),
      ...calls.map((call) => turn("assistant", `assistant calls ${call.name}`, call.arguments)),
    ];
  });
  return [element("h4", "", view.attempts.length ? "Conversation" : "Prompt, not sent"), ...turns];
}

function roles(view) {
  const verdicts = [
    ...Object.entries(view.roles ?? {}),
    ...Object.entries(view.role_failures ?? {}).map(([name, why]) => [name, `no verdict: ${why}`]),
  ];
  const requests = (view.role_requests ?? []).flatMap((request) => [
    turn("user", `to ${request.role}${request.post_hoc ? " (post hoc)" : ""}`, request.prompt),
    request.reasoning && turn("reasoning", "reasoning", request.reasoning),
    request.reply !== null && turn("assistant", request.role, request.reply),
  ]);
  return verdicts.length || requests.length ? [element("h4", "", "Roles"), facts(verdicts), ...requests] : [];
}

function timeline(view) {
  if (!view.timeline) return [];
  const steps = view.timeline.map((step) =>
    element(
      "li",
      step.deciding ? "deciding" : "",
      element("small", "", step.turn ? `${step.turn} · ${step.kind}` : step.kind),
      element("code", "", step.text),
      step.notes.map((note) => element("small", "", note)),
      step.deciding && element("b", "", `This step decided the verdict: ${view.verdict}`),
    ),
  );
  return [element("h4", "", "Timeline"), element("ol", "timeline", steps)];
}

function attempts(view) {
  const lines = view.attempts.map((attempt) => {
    const parts = [
      attempt.result,
      attempt.role && `role ${attempt.role}`,
      attempt.provider,
      attempt.seconds !== null && `${attempt.seconds.toFixed(2)} s`,
      attempt.prompt_tokens !== null && `${attempt.prompt_tokens}+${attempt.completion_tokens} tokens`,
      attempt.billed_usd === null ? "cost unknown" : `$${attempt.billed_usd}`,
      attempt.detail,
    ];
    return [String(attempt.attempt), parts.filter(Boolean).join(", ")];
  });
  return lines.length ? [element("h4", "", "Attempts"), facts(lines)] : [];
}

function trialId(place) {
  const [row, , rest] = data.trials[place];
  return `${data.cells[row].id}/${rest}`;
}

function trialBody(place) {
  const view = data.views[place];
  if (!view) {
    const quoted = (word) => (/^[\w./,=%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
    const command = `runner show ${quoted(data.study)} ${quoted(trialId(place))}`;
    return element("div", "", element("p", "", "Its transcript is not in this page:"), element("pre", "", command));
  }
  const score = ["action", "expected", "solvability", "verdict", "grade"].map((name) => [name, view[name]]);
  const measures = Object.entries(view.measures ?? {}).map(([name, value]) => [name, value ?? "no value"]);
  return element(
    "div",
    "",
    element("p", "", view.why),
    facts([...score, ...measures, ["protocol", `version ${view.version}`]]),
    timeline(view),
    conversation(view),
    roles(view),
    attempts(view),
  );
}

function trialLine(place) {
  const [outcome, reason] = data.kinds[data.trials[place][1]];
  const summary = element(
    "summary",
    "",
    element("code", "", trialId(place)),
    element("span", "", element("i", `mark is-${outcome}`), outcome),
    element("small", "", reason),
  );
  const line = element("details", "trial", summary);
  summary.addEventListener("click", () => line.append(trialBody(place)), { once: true });
  return line;
}

const searchable = new Map();
function transcriptText(place) {
  const strings = (value) => (value instanceof Object ? Object.values(value).flatMap(strings) : [value]);
  if (!searchable.has(place)) searchable.set(place, strings(data.views[place]).join("\n").toLowerCase());
  return searchable.get(place);
}

let matching = [];
let first = 0;

function showPage(start) {
  first = start;
  const shown = matching.slice(first, first + PAGE_SIZE);
  byId("list").replaceChildren(...shown.map(trialLine));
  const range = `${number(first + 1)}–${number(first + shown.length)} of ${number(matching.length)}`;
  byId("count").textContent = shown.length ? range : "No trial fits";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= matching.length;
}

function filter() {
  const [cell, outcome] = [byId("cell").value, byId("outcome").value];
  const words = byId("search").value.trim().toLowerCase();
  const whole = byId("whole")?.checked;
  const holds = (place, reason) =>
    `${trialId(place)} ${reason}`.toLowerCase().includes(words) ||
    (place in data.views && transcriptText(place).includes(words));
  matching = [];
  data.trials.forEach(([row, kind], place) => {
    const [own, reason] = data.kinds[kind];
    if ((cell && row !== Number(cell)) || (outcome && own !== outcome)) return;
    if ((!whole || place in data.views) && (!words || holds(place, reason))) matching.push(place);
  });
  showPage(0);
}

// The parts of a long figure are stacked into one file, which keeps the light colours.
function saveFigure(figure) {
  const whole = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  let [width, height] = [0, 0];
  for (const part of figure.querySelectorAll(".heading > svg, .wide > svg")) {
    const copy = whole.appendChild(part.cloneNode(true));
    const box = part.viewBox.baseVal;
    for (const [name, value] of [["y", height], ["width", box.width], ["height", box.height]]) {
      copy.setAttribute(name, value);
    }
    [width, height] = [box.width, height + box.height];
  }
  whole.setAttribute("viewBox", `0 0 ${width} ${height}`);
  for (const node of whole.querySelectorAll("[style]")) {
    node.setAttribute("style", node.getAttribute("style").replace(/var\(--\w+, (#\w+)\)/g, "$1"));
  }
  const link = element("a");
  link.href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(whole)], { type: "image/svg+xml" }));
  link.download = `${data.study}${document.querySelector(".badge") ? "-simulated" : ""}-figure.svg`;
  link.click();
}

data.cells.forEach((cell, row) => byId("cell").add(new Option(cell.label, row)));
data.outcomes.forEach((outcome) => byId("outcome").add(new Option(outcome, outcome)));
for (const id of ["cell", "outcome", "search", "whole"]) byId(id)?.addEventListener("input", filter);
byId("previous").addEventListener("click", () => showPage(first - PAGE_SIZE));
byId("next").addEventListener("click", () => showPage(first + PAGE_SIZE));
for (const button of document.querySelectorAll(".save")) {
  button.hidden = false;
  button.addEventListener("click", () => saveFigure(button.closest("figure")));
}
addEventListener("beforeprint", () => document.querySelectorAll(".fold").forEach((fold) => (fold.open = true)));
filter();
