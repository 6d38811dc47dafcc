import { act, follow } from "./api.js";
import { showConnections } from "./connections.js";
import { load } from "./documents.js";
import { $, fill, sync } from "./dom.js";
import { showQuestions } from "./questions.js";

let view;
let chosen;
let tab = "connections";
let loaded;

function show(next = view) {
  view = next;
  const sandbox = view.sandboxes.find((s) => s.id === chosen) ?? view.sandboxes[0];
  chosen = sandbox?.id;
  showProblems(view.problems);
  showQuestions(view.questions);
  $("#summary").textContent = `${view.sandboxes.filter((s) => s.running).length} running`;
  $("#empty").hidden = Boolean(sandbox);
  $("#board").hidden = !sandbox;
  sync($("#sandboxes"), "sandbox", view.sandboxes, (s) => s.id, showSandbox);
  if (sandbox) showDetail(sandbox);
}

function showProblems(problems) {
  sync($("#problems"), "problem", problems, String, (row, text) => (row.textContent = text));
}

const percent = (sandbox) => (sandbox.cpu.length ? `${Math.round(sandbox.cpu.at(-1))}%` : "");

function showSandbox(button, sandbox) {
  const facts = sandbox.running
    ? [sandbox.age, percent(sandbox), sandbox.memory]
    : [sandbox.state, sandbox.held && "changes held"];
  const line = [sandbox.command.split(" ")[0].split("/").at(-1), ...facts].filter(Boolean).join(" · ");
  fill(button, { project: sandbox.project, denied: sandbox.denied ? `${sandbox.denied} denied` : "", line });
  fill(button, { flagged: sandbox.flagged && `${sandbox.flagged} flagged` });
  button.classList.toggle("running", sandbox.running);
  button.classList.toggle("asking", view.questions.some((q) => q.sandbox === sandbox.id));
  button.ariaCurrent = String(sandbox.id === chosen);
  button.onclick = () => {
    chosen = sandbox.id;
    show();
  };
}

function showDetail(sandbox) {
  const flags = [sandbox.ask && "--ask", sandbox.review && "--review"];
  const parts = [sandbox.id, sandbox.user, sandbox.backend, `network ${sandbox.network}`, ...flags, sandbox.age];
  const facts = parts.filter(Boolean).join(" · ");
  const { project, state, command, dir, allowed, denied } = sandbox;
  fill($("#detail .title"), { project, state, command, dir, facts });
  fill($("#detail .figures"), { cpu: percent(sandbox) || "–", memory: sandbox.memory || "–", allowed, denied });
  fill($("#flagged"), { names: sandbox.flagged_names });
  $("#flagged").hidden = !sandbox.flagged;
  $("#detail").classList.toggle("running", sandbox.running);
  $('.figures [data-text="denied"]').classList.toggle("denied", denied > 0);
  $("#stop").hidden = !sandbox.running;
  $("#stop").onclick = () => confirmStop(sandbox);
  showLoad(sandbox.cpu);
  showTab(sandbox);
}

function showLoad(samples) {
  const top = Math.max(100, ...samples);
  const points = samples.map((value, i) => `${60 - samples.length + i},${19 - (18 * value) / top}`);
  $("#load path").setAttribute("d", samples.length ? `M${60 - samples.length},21 L${points.join(" ")} L60,21` : "");
}

function showTab(sandbox) {
  for (const button of document.querySelectorAll("[data-tab]")) {
    button.ariaCurrent = String(button.dataset.tab === tab);
    $(`#${button.dataset.tab}`).hidden = button.dataset.tab !== tab;
  }
  $('[data-tab="changes"]').classList.toggle("marked", sandbox.held);
  $("#filter").hidden = tab !== "connections";
  const wanted = [tab, sandbox.id, sandbox.running, sandbox.held].join();
  if (tab === "connections") showConnections(sandbox);
  else if (loaded !== wanted) load(tab, sandbox);
  loaded = wanted;
}

function confirmStop(sandbox) {
  const dialog = $("#confirm");
  fill(dialog, { text: `Stop ${sandbox.project} (${sandbox.id})? Every process in it will be terminated.` });
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue && act(sandbox.id, "stop", {}, [$("#stop")]);
  dialog.showModal();
}

$("#filter").onchange = () => show();
$(".tabs").onclick = ({ target }) => {
  if (!target.dataset.tab) return;
  tab = target.dataset.tab;
  loaded = null;
  show();
};

// The page does not reconnect, since that would send the token to whoever binds the port next.
const ended = "sbxctl watch --web has ended. Run it again, and open the address that it prints.";
const why = await follow(show).then(() => ended, (error) => (error instanceof TypeError ? ended : error.message));
showProblems([why]);
showQuestions([]);
document.body.classList.add("stale");
$("#summary").textContent = "not connected";
