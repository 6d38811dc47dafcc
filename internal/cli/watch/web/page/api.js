import { toast } from "./dom.js";

// The token leaves the address bar, and stays with this tab and this port.
if (location.hash.length > 1) {
  sessionStorage.setItem("token", location.hash.slice(1));
  history.replaceState(null, "", "/");
}
addEventListener("hashchange", () => location.reload());

async function call(path, options = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const response = await fetch(`/api/${path}`, { ...options, headers });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

export async function read(id, what) {
  return (await call(`sandboxes/${encodeURIComponent(id)}/${what}`)).json();
}

// act tells the user how it went, and keeps the buttons from a second click meanwhile.
export async function act(id, what, order, buttons) {
  buttons.forEach((button) => (button.disabled = true));
  try {
    const response = await call(`sandboxes/${encodeURIComponent(id)}/${what}`, { method: "POST", body: JSON.stringify(order) });
    toast((await response.json()).done);
    await new Promise((resolve) => setTimeout(resolve, 1500)); // until a view shows the outcome
  } catch (error) {
    toast(error.message, true);
  }
  buttons.forEach((button) => (button.disabled = false));
}

// follow calls show with each view, until the stream ends.
export async function follow(show) {
  const reader = (await call("views")).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    if (lines.length) show(JSON.parse(lines.at(-1)));
  }
}
