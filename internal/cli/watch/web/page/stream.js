// A browser opens only six connections to one server, so the tabs share one stream of views. The tab that has the lock
// reads it and passes each view on. When that tab is closed, the next one gets the lock.
import { call, connection } from "./api.js";

const silenceSeconds = 5;
const ended =
  "This page has lost its server. If sbxctl watch --web has ended, run it again and open the address that it " +
  "prints. Otherwise reload the page.";
const silent = "This page is out of date: sbxctl watch --web is not answering. If you have suspended it, resume it.";

// follow calls show with each view, and showLost with the reason when the views stop.
export async function follow(show, showLost) {
  const name = `views ${sessionStorage.getItem("token")}`;
  const tabs = new BroadcastChannel(name);
  let watchdog;

  function receive({ view, lost }) {
    if (connection.signal.aborted) return;
    clearTimeout(watchdog);
    if (lost) {
      connection.abort(new Error(lost));
      showLost(lost);
      return;
    }
    watchdog = setTimeout(showLost, silenceSeconds * 1000, silent);
    show(view);
  }

  function share(message) {
    tabs.postMessage(message);
    receive(message);
  }

  async function lead() {
    const lost = await readViews((view) => share({ view })).then(() => ended, reasonFor);
    share({ lost });
    await new Promise((resolve) => setTimeout(resolve, 2000)); // until the other tabs have stopped waiting for the lock
  }

  try {
    receive({ view: await (await call("view")).json() });
    tabs.onmessage = ({ data }) => receive(data);
    await navigator.locks.request(name, { signal: connection.signal }, lead);
  } catch (error) {
    receive({ lost: reasonFor(error) });
  }
}

const reasonFor = (error) => (error instanceof TypeError ? ended : error.message);

async function readViews(each) {
  const reader = (await call("views")).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const chunk = await reader.read();
    if (chunk.done) return;
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    if (lines.length) each(JSON.parse(lines.at(-1)));
  }
}
