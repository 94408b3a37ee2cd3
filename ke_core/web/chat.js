"use strict";

const KEPT_MESSAGES = 49;
const byId = (id) => document.getElementById(id);
const send = document.querySelector("#ask button");
let messages = [];

async function call(path, body) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${byId("key").value}` };
  const response = await fetch(path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  byId("unlock").hidden = response.status !== 401;
  byId("ask").hidden = response.status === 401;
  const answer = await response.json();
  if (!response.ok) throw new RangeError(answer.error.message);
  return answer;
}

function report(error) {
  byId("problem").hidden = !error;
  byId("problem").textContent = error instanceof RangeError ? error.message : "The assistant cannot be reached. Please try again.";
}

// Messages and cells are only ever set as text.
function add(parent, tag, className, text) {
  const element = Object.assign(document.createElement(tag), { className, textContent: text, dir: "auto" });
  byId(parent).append(element);
  return element;
}

async function ask(question) {
  if (!question.trim() || send.disabled) return;
  const conversation = messages;
  const request = { role: "user", content: question };
  const shown = [add("messages", "p", "user", question), add("messages", "p", "waiting", "…")];
  shown[1].scrollIntoView();
  byId("question").value = "";
  byId("welcome").hidden = send.disabled = true;
  report(null);
  try {
    const answer = await call("v1/chat/completions", { messages: [...conversation, request].slice(-KEPT_MESSAGES) });
    conversation.push(request, answer.choices[0].message);
    Object.assign(shown[1], { className: "assistant", textContent: answer.choices[0].message.content }).scrollIntoView();
  } catch (error) {
    shown.forEach((element) => element.remove());
    byId("question").value = question;
    report(error);
  }
  send.disabled = false;
}

async function start() {
  try {
    const { name, questions } = await call("suggestions");
    document.title = document.querySelector("h1").textContent = name;
    byId("suggestions").replaceChildren();
    for (const question of questions) add("suggestions", "button", "", question).onclick = () => ask(question);
    report(null);
  } catch (error) {
    if (byId("unlock").hidden || byId("key").value) report(error);
  }
}

byId("ask").onsubmit = (event) => { event.preventDefault(); ask(byId("question").value); };
byId("unlock").onsubmit = (event) => { event.preventDefault(); start(); };
byId("restart").onclick = () => {
  messages = [];
  byId("messages").replaceChildren();
  byId("welcome").hidden = false;
  report(null);
};
byId("embedding").hidden = window !== window.top;
byId("snippet").textContent = `<script src="${new URL("widget.js", location.href)}" defer></script>`;
start();
