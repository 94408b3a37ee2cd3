"use strict";

const KEPT_TURNS = 24, PATIENCE_MS = 20000, STORE = `ke-chat ${location.pathname}`;
const MISSES = ["declined", "unknown name", "not on record"];
const TAPPABLE = /(https?:\/\/[^\s<>"“”]*[^\s<>"“”.,;:!?)])|([\w.+-]+@[\w-]+(?:\.[\w-]+)+)|(?<![\w$£€.,-])(?!\d{4}-\d\d-\d\d)(\+?\(?\d(?:[ ()-]{0,2}\d){8,14})(?![\w-])/gi;
const byId = (id) => document.getElementById(id);
const isFramed = window !== window.top;
let site = { questions: [] }, turns = stored(), isWaiting = false;

// Browsers may refuse storage to another site's frame, so there the widget keeps the conversation.
function stored() {
  try { return (!isFramed && JSON.parse(sessionStorage.getItem(STORE))) || []; } catch { return []; }
}

function store() {
  if (isFramed) return parent.postMessage({ keTurns: JSON.stringify(turns) }, "*");
  try { sessionStorage.setItem(STORE, JSON.stringify(turns)); } catch { /* The chat then lasts as long as the page. */ }
}

async function call(path, body) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${byId("key").value}` };
  const sending = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, { headers, signal: AbortSignal.timeout(PATIENCE_MS), ...sending });
  const isLocked = response.status === 401;
  byId("unlock").hidden = !isLocked || isFramed;
  byId("ask").hidden = isLocked;
  const answer = await response.json();
  if (!response.ok) throw new RangeError(isLocked && isFramed ? "This chat is not open yet." : answer.error.message);
  return answer;
}

function report(error) {
  byId("problem").hidden = !error;
  byId("problem").textContent = error instanceof RangeError ? error.message : "The assistant cannot be reached. Please try again.";
}

// Messages and cells are only ever set as text.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function button(text, onclick, properties = {}) {
  return make("button", { type: "button", onclick, ...properties }, text);
}

function linked(text) {
  const parts = [];
  let start = 0;
  for (const { 0: whole, 1: address, 2: mail, index } of text.matchAll(TAPPABLE)) {
    const href = address ?? (mail ? `mailto:${mail}` : `tel:${whole.replace(/[^\d+]/g, "")}`);
    parts.push(text.slice(start, index), make("a", { href, target: "_top" }, whole));
    start = index + whole.length;
  }
  return [...parts, text.slice(start)];
}

function card({ name, price, picture, link }) {
  const image = picture ? [make("img", { src: picture, alt: "", onerror: (event) => event.target.remove() })] : [];
  const title = link ? make("a", { href: link, target: "_top" }, name) : name;
  return make("li", { className: "card" }, ...image, make("b", { dir: "auto" }, title), make("span", {}, price ?? ""));
}

function marks(turn) {
  const buttons = [true, false].map((helpful) =>
    button(helpful ? "Helpful" : "Not helpful", () => {
      turn.helpful = helpful;
      buttons.forEach((own, place) => (own.ariaPressed = helpful === !place));
      store();
      call("mark", { id: turn.id, helpful }).catch(report);
    }, { ariaPressed: turn.helpful === helpful }),
  );
  return make("div", { className: "marks" }, ...buttons);
}

function answerOf(turn) {
  const cards = turn.cards.length ? [make("ul", { className: "cards" }, ...turn.cards.map(card))] : [];
  return [make("p", { className: "assistant", dir: "auto" }, ...linked(turn.text)), ...cards, ...(site.kept_days ? [marks(turn)] : [])];
}

function bubble(text) {
  return make("p", { className: "user", dir: "auto" }, text);
}

function history() {
  return turns.slice(-KEPT_TURNS).flatMap((turn) => [
    { role: "user", content: turn.request },
    { role: "assistant", content: turn.text },
  ]);
}

// All that follows from the turns so far, apart from the messages themselves.
function refresh() {
  const last = turns.at(-1), wishes = turns.findLast((turn) => turn.wishes)?.wishes ?? [];
  const isStuck = turns.length > 1 && turns.slice(-2).every((turn) => MISSES.includes(turn.outcome));
  byId("handover").hidden = !(last?.outcome === "person" || isStuck) || !(site.contact || site.kept_days);
  byId("suggestions").replaceChildren(...(last?.suggestions ?? site.questions).map((text) => button(text, () => ask(text))));
  byId("wishes").replaceChildren(...wishes.map((wish) =>
    button(`${wish.text} ×`, () => ask(wish.request, wish), { ariaLabel: `Drop the wish: ${wish.text}` })));
  document.querySelector("main").scrollTop = ([...document.querySelectorAll(".user")].at(-1)?.offsetTop ?? 0) - 12;
}

async function ask(request, dropped) {
  if (!request.trim() || isWaiting) return;
  const conversation = turns, shown = dropped ? `Drop: ${dropped.text}` : request;
  const waiting = [bubble(shown), make("p", { className: "waiting", ariaHidden: true }, "…")];
  // The model finds its wishes in its last search, so one is dropped by giving it that search without the wish.
  const messages = [...history(), ...(dropped ? [{ role: "assistant", content: dropped.search }] : []), { role: "user", content: request }];
  byId("messages").append(...waiting);
  waiting[1].scrollIntoView({ block: "nearest" });
  if (byId("question").value === request) byId("question").value = "";
  if (!matchMedia("(pointer: coarse)").matches || document.activeElement.form) byId("question").focus();
  byId("notice").textContent = "";
  isWaiting = true;
  report(null);
  try {
    const turn = { request, shown, ...(await call("turn", { messages })) };
    conversation.push(turn);
    waiting[1].replaceWith(...answerOf(turn));
    store();
    refresh();
  } catch (error) {
    waiting.forEach((element) => element.remove());
    byId("question").value ||= dropped ? "" : request;
    report(error);
  }
  isWaiting = false;
}

async function start() {
  try {
    site = await call("suggestions");
  } catch (error) {
    if (byId("unlock").hidden || byId("key").value) report(error);
    return;
  }
  report(null);
  document.title = document.querySelector("h1").textContent = site.name;
  byId("greeting").textContent = site.greeting;
  if (site.logo) Object.assign(byId("logo"), { src: site.logo, hidden: false });
  if (site.contact) Object.assign(byId("contact"), { href: site.contact, hidden: false });
  byId("note").hidden = byId("privacy").hidden = !site.kept_days;
  byId("privacy").textContent = `This chat is kept for ${site.kept_days} days to improve its answers, with e-mail addresses and phone and card numbers hidden.`;
  if (!isWaiting) byId("messages").replaceChildren(...turns.flatMap((turn) => [bubble(turn.shown), ...answerOf(turn)]));
  refresh();
}

byId("ask").onsubmit = (event) => { event.preventDefault(); ask(byId("question").value); };
byId("unlock").onsubmit = (event) => { event.preventDefault(); start(); };
byId("note").onsubmit = async (event) => {
  event.preventDefault();
  try {
    await call("message", { contact: byId("sender").value, text: byId("text").value, messages: history() });
    byId("handover").hidden = true;
    byId("text").value = "";
    byId("notice").textContent = "Thank you. Your message has been passed on.";
    byId("question").focus();
    report(null);
  } catch (error) {
    report(error);
  }
};
byId("restart").onclick = () => {
  turns = [];
  store();
  byId("messages").replaceChildren();
  byId("notice").textContent = "";
  start();
};
// Only the owner opens the page at this machine's own address.
byId("embedding").hidden = isFramed || !["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);
byId("snippet").textContent = `<script src="${new URL("widget.js", location.href)}" defer></script>`;
if (isFramed) {
  addEventListener("keydown", (event) => event.key === "Escape" && parent.postMessage("ke-close", "*"));
  addEventListener("message", ({ source, data }) => {
    if (source !== parent) return;
    if (data === "ke-focus") byId("question").focus();
    if (!data?.keTurns) return;
    turns = JSON.parse(data.keTurns);
    start();
  });
  parent.postMessage("ke-ready", "*");
}
start();
