import { toast } from "./dom.js";

// Move the token from the address bar to session storage, which belongs to this tab and this port.
if (location.hash.length > 1) {
  sessionStorage.setItem("token", location.hash.slice(1));
  history.replaceState(null, "", "/");
}
addEventListener("hashchange", () => location.reload());

// Once the server is lost, this stops every request. The token would go to whoever binds the port next.
export const connection = new AbortController();

export async function call(path, options = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const response = await fetch(`/api/${path}`, { ...options, headers, signal: connection.signal });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

const about = (id, what) => `sandboxes/${encodeURIComponent(id)}/${what}`;

export async function read(id, what, query = {}) {
  return (await call(`${about(id, what)}?${new URLSearchParams(query)}`)).json();
}

export async function post(id, what, body) {
  return (await call(about(id, what), { method: "POST", body: JSON.stringify(body) })).json();
}

// act sends an action and shows its result. The buttons are disabled meanwhile, to prevent a second click.
export async function act(id, what, body, buttons) {
  buttons.forEach((button) => (button.disabled = true));
  try {
    toast((await post(id, what, body)).done);
    await new Promise((resolve) => setTimeout(resolve, 1500)); // until the next view shows the result
  } catch (error) {
    toast(error.message, { failed: true });
  }
  buttons.forEach((button) => (button.disabled = false));
}
