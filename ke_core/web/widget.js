// A button in the corner of another site's page, which opens the chat in a frame.
(() => {
  const PATIENCE_MS = 8000, STORE = "ke-chat-open", TURNS = "ke-chat-turns";
  const page = new URL(`.?site=${encodeURIComponent(location.origin)}`, document.currentScript.src);
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const frame = make("iframe", { title: "Chat" }), status = make("p", { role: "status" }), panel = make("div", { hidden: true });
  const button = make("button", { type: "button", textContent: "Chat", ariaExpanded: false });
  // A shadow root keeps the site's styles out, and a constructed sheet is let through by its security policy.
  const host = make("ke-chat"), root = host.attachShadow({ mode: "open" }), sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host { all: initial !important; color-scheme: light dark !important; }
    div, button { position: fixed; right: 16px; z-index: 2147483000; border: 0; box-shadow: 0 4px 24px #0004; font: 16px/1.4 system-ui, sans-serif; }
    div { bottom: 76px; width: min(400px, 100vw - 32px); height: min(640px, 100dvh - 92px); border-radius: 12px; overflow: hidden; background: Canvas; color: CanvasText; }
    iframe { width: 100%; height: 100%; border: 0; }
    p { margin: 24px; }
    p:empty { display: none; }
    button { bottom: 16px; height: 48px; padding: 0 22px; border-radius: 24px; color: @INK; background: @COLOUR; cursor: pointer; }`);
  root.adoptedStyleSheets = [sheet];
  let isReady = false, wantsFocus = false, timer;

  function load() {
    frame.hidden = true;
    status.textContent = "One moment…";
    frame.src = page;
    clearTimeout(timer);
    timer = setTimeout(() => (status.textContent = "The chat cannot be reached. Close it, and try again in a moment."), PATIENCE_MS);
  }

  function focusChat() {
    if (!isReady || !wantsFocus) return;
    frame.focus();
    frame.contentWindow.postMessage("ke-focus", page.origin);
  }

  function show(opens, isByHand = true) {
    panel.hidden = !opens;
    Object.assign(button, { textContent: opens ? "Close" : "Chat", ariaExpanded: opens });
    try { sessionStorage.setItem(STORE, opens); } catch { /* It then stays shut on the next page. */ }
    wantsFocus = opens && isByHand;
    if (opens && !isReady) load();
    opens ? focusChat() : button.focus();
  }

  addEventListener("message", ({ source, data }) => {
    if (source !== frame.contentWindow) return;
    if (data === "ke-close") show(false);
    try {
      if (data?.keTurns) sessionStorage.setItem(TURNS, data.keTurns);
      if (data === "ke-ready") source.postMessage({ keTurns: sessionStorage.getItem(TURNS) }, page.origin);
    } catch { /* The chat then lasts as long as the page. */ }
    if (data !== "ke-ready") return;
    clearTimeout(timer);
    [isReady, frame.hidden, status.textContent] = [true, false, ""];
    focusChat();
  });
  button.onclick = () => show(panel.hidden);
  button.onkeydown = (event) => event.key === "Escape" && show(false);
  panel.append(status, frame);
  root.append(panel, button);
  document.body.append(host);
  // On a phone it would cover the page that a link has just led to.
  try { if (sessionStorage.getItem(STORE) === "true" && innerWidth > 700) show(true, false); } catch { /* As above. */ }
})();
