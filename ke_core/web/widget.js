// A button in the corner of another site's page, which opens the chat in a frame.
(() => {
  const page = new URL(".", document.currentScript.src);
  const corner = "position:fixed;right:16px;z-index:2147483000;border:0;box-shadow:0 4px 24px #0004;";
  const frame = Object.assign(document.createElement("iframe"), { title: "Chat" });
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Chat" });
  frame.style.cssText = `${corner}bottom:76px;display:none;border-radius:12px;width:min(380px,100vw - 32px);height:min(560px,100dvh - 92px)`;
  button.style.cssText = `${corner}bottom:16px;height:48px;padding:0 22px;border-radius:24px;font:16px system-ui;color:#fff;background:#23684a;cursor:pointer`;
  button.onclick = () => {
    const opens = frame.style.display === "none";
    frame.src ||= page;
    frame.style.display = opens ? "block" : "none";
    button.textContent = opens ? "Close" : "Chat";
  };
  document.body.append(frame, button);
})();
