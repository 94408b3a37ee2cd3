"use strict";

const TO_A_PERSON = "(a person)";
const LACKS = { products: "Names that it did not know", columns: "Wishes that no column holds", facts: "Facts that are not on record", searches: "Searches that found nothing" };
const byId = (id) => document.getElementById(id);
const form = byId("fix").elements;
let state, fixes;

async function call(path, body) {
  const response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
  if (response.status === 401) throw new Error("Open the link that ke review printed.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}

// What customers wrote is only ever set as text.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const text = (tag, className, words) => make(tag, { className, dir: "auto" }, String(words));
const button = (words, onclick, properties = {}) => make("button", { type: "button", onclick, ...properties }, words);
const versionOf = (fingerprint) => state.versions[fingerprint] ? `version ${state.versions[fingerprint]}` : fingerprint;
const timeOf = (seconds) => new Date(seconds * 1000).toLocaleString();

async function telling(place, waiting, work) {
  place.classList.remove("problem");
  place.textContent = waiting;
  try {
    place.replaceChildren(...[await work()].flat());
  } catch (error) {
    place.classList.add("problem");
    place.textContent = error.message;
  }
}

function showDays() {
  const sum = (key) => state.days.reduce((total, day) => total + day[key], 0);
  const totals = { asked: sum("asked"), answered: sum("answered"), declined: sum("asked") - sum("answered"), disliked: sum("disliked") };
  byId("totals").replaceChildren(...Object.entries(totals).map(([name, count]) =>
    make("p", { className: name }, text("b", "", count.toLocaleString()), name)));
  const most = Math.max(1, ...state.days.map((day) => day.asked));
  byId("chart").replaceChildren(...state.days.map((day) => {
    const counts = { answered: day.answered, declined: day.asked - day.answered };
    const parts = Object.entries(counts).map(([name, count]) => {
      const part = make("i", { className: name });
      part.style.width = `${(100 * count) / most}%`;
      return part;
    });
    const figures = `${counts.answered} answered, ${counts.declined} declined, ${day.disliked} disliked`;
    return make("div", { role: "listitem" }, text("span", "", `${day.day}, ${versionOf(day.version)}`), make("span", { className: "bar" }, ...parts), text("span", "faint", figures));
  }));
}

function beginFix(turn) {
  const requests = turn.earlier.split("\n").filter((line) => line.startsWith("> ")).map((line) => line.slice(2));
  Object.assign(form.kind, { value: turn.unusable ? "words" : "answer" }).onchange();
  [form.question.value, form.words.value, form.means.value, form.answer.value, form.faq.value] = [turn.question, turn.unusable, "", "", ""];
  byId("try").elements.turns.value = [...requests, turn.question].join("\n");
  form.kind.focus();
}

function isFixed(turn) {
  const question = turn.question.toLowerCase();
  return fixes.some((fix) => !fix.withdrawn && (fix.question.toLowerCase() === question || (fix.words && fix.words.toLowerCase() === turn.unusable)));
}

function missOf(turn) {
  const facts = [turn.outcome, `asked ${turn.count} ×`, turn.disliked && `disliked ${turn.disliked} ×`, versionOf(turn.version), timeOf(turn.time)];
  return make("div", { className: "miss" },
    text("p", "faint", turn.earlier), text("p", "question", turn.question), text("p", "", turn.reply), text("code", "", turn.query),
    text("p", "faint", facts.filter(Boolean).join(" · ")),
    ...(state.why_no_fixes ? [] : [button(isFixed(turn) ? "Fix this again" : "Fix this", () => beginFix(turn))]));
}

function showFindings() {
  const isDone = (group) => group.turns.every(isFixed);
  const groups = state.groups.toSorted((one, other) => isDone(one) - isDone(other)).map((group, place) =>
    make("li", {}, make("details", { open: !place && !isDone(group) },
      make("summary", {}, text("b", "count", group.count), text("span", "", group.turns[0].question), text("span", "faint", isDone(group) ? " has a fix" : "")),
      ...group.turns.map(missOf))));
  byId("groups").replaceChildren(...(groups.length ? groups : [text("li", "faint", "Nothing yet.")]));
  byId("lacks").replaceChildren(...Object.entries(LACKS).map(([kind, title]) => {
    const items = state.lacks[kind].map((lack) => make("li", {}, text("b", "count", lack.count), text("span", "", lack.text.replace(/^SELECT .*? WHERE | LIMIT \d+$/g, ""))));
    return make("div", {}, text("h3", "", title), make("ul", {}, ...(items.length ? items : [text("li", "faint", "None.")])));
  }));
  byId("inbox").hidden = !state.messages.length;
  byId("messages").replaceChildren(...state.messages.map((message) =>
    make("li", { className: "miss" }, text("p", "question", `${message.contact}, ${timeOf(message.time)}`), text("p", "", message.text), text("p", "faint", message.earlier))));
}

function showFixes() {
  byId("fixes").replaceChildren(...fixes.map((fix) => {
    const words = fix.words ? `“${fix.words}” means ${fix.means}` : `“${fix.question}” → ${fix.answer}`;
    const remove = () => { fixes = fixes.filter((other) => other !== fix); showFixes(); };
    return make("li", {}, text("span", fix.withdrawn ? "faint" : "", words + (fix.withdrawn ? " (rolled back)" : "")), button("Remove", remove, { ariaLabel: `Remove ${words}` }));
  }));
  byId("publish").disabled = !hasChanges();
}

const hasChanges = () => JSON.stringify(fixes) !== JSON.stringify(state.fixes);

async function load() {
  state = await call("state");
  fixes = [...state.fixes];
  document.title = document.querySelector("h1").textContent = `Review of ${state.name}`;
  Object.assign(byId("unfixable"), { hidden: !state.why_no_fixes, textContent: state.why_no_fixes });
  byId("fixing").hidden = Boolean(state.why_no_fixes);
  form.faq.replaceChildren(...["", ...state.faq].map((question) => new Option(question)));
  for (const [name, value] of Object.entries(state.look)) byId("look").elements[name].value = [value].flat().join("\n");
  showDays();
  showFindings();
  showFixes();
  return "";
}

form.kind.onchange = () => document.querySelectorAll("[data-kind]").forEach((part) => (part.hidden = !part.dataset.kind.includes(form.kind.value)));
form.means.oninput = form.means.onfocus = async () => {
  const choices = await call(`choices?typed=${encodeURIComponent(form.means.value)}`);
  byId("choices").replaceChildren(...choices.map(([value, what]) => new Option(what, value)));
};
byId("fix").onsubmit = (event) => {
  event.preventDefault();
  const isOfWords = form.kind.value === "words", value = (name) => form[name].value.trim();
  const answer = form.kind.value === "person" ? TO_A_PERSON : value("answer") || value("faq");
  const fix = { words: "", means: "", question: value("question"), answer: "", withdrawn: false };
  Object.assign(fix, isOfWords ? { words: value("words"), means: value("means") } : { answer });
  telling(byId("status"), "", () => {
    if (!(isOfWords ? fix.words && fix.means : fix.question && fix.answer)) throw new Error("Fill in both fields.");
    fixes = [...fixes.filter((other) => (isOfWords ? other.words !== fix.words : other.words || other.question !== fix.question)), fix];
    byId("try").elements.turns.value ||= fix.question || fix.words;
    showFixes();
    return "Added. Try it, and then publish.";
  });
};
byId("try").onsubmit = (event) => {
  event.preventDefault();
  telling(byId("tried"), "Making a draft…", async () => {
    const tried = await call("try", { fixes, turns: event.target.elements.turns.value.split("\n").filter((line) => line.trim()) });
    return [text("p", "", tried.reply), text("code", "", tried.query)];
  });
};
byId("publish").onclick = () => {
  byId("fixing").inert = true;
  telling(byId("status"), "Making and auditing a new version…", async () => {
    const { message } = await call("publish", { fixes });
    await load();
    return message;
  }).then(() => (byId("fixing").inert = false));
};
byId("look").onsubmit = (event) => {
  event.preventDefault();
  const look = Object.fromEntries(new FormData(event.target));
  look.suggestions = look.suggestions.split(/\r?\n/).filter((line) => line.trim());
  telling(event.target.querySelector("p"), "", async () => (await call("look", look)).message);
};
addEventListener("beforeunload", (event) => state && hasChanges() && event.preventDefault());
form.kind.onchange();
telling(byId("status"), "", load);
