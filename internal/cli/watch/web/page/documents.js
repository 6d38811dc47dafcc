// The two tabs that are loaded when they are opened: the policy, and the held changes.
import { read } from "./api.js";
import { $, el } from "./dom.js";

const maxDiffLines = 5000;
const note = (...text) => el("p", "dim note", ...text);
const code = (text) => el("code", "", text);

let latest;

export async function load(tab, sandbox) {
  const panel = $(`#${tab}`);
  const mine = (latest = {});
  panel.replaceChildren(note("Reading…"));
  const content = await { policy, changes }[tab](sandbox).catch((error) => [el("p", "problem", error.message)]);
  if (latest === mine) panel.replaceChildren(...content);
}

async function policy(sandbox) {
  const { entries, differs } = await read(sandbox.id, "policy");
  const groups = new Map();
  for (const entry of entries) groups.set(entry.setting, [...(groups.get(entry.setting) ?? []), entry]);
  const rows = [...groups].map(([setting, values]) =>
    el("div", "setting", el("h3", "", setting), el("div", "", ...valuesOf(values))),
  );
  const stale = "This is what a new start would get. This run began with other flags, or before an edit.";
  return [note(differs ? stale : ""), ...rows];
}

// valuesOf puts adjacent entries with the same origin on one row.
function valuesOf(entries) {
  const rows = [];
  for (const [i, entry] of entries.entries()) {
    if (entry.origin !== entries[i - 1]?.origin) {
      rows.push(el("div", "values", el("div", ""), el("span", "dim", entry.origin)));
    }
    rows.at(-1).firstChild.append(code(entry.value));
  }
  return rows;
}

async function changes(sandbox) {
  const { patch, cut } = sandbox.held ? await read(sandbox.id, "diff") : { patch: "" };
  if (!patch) {
    const rest = " all changes are held; without it, only those to protected paths.";
    return [note("No changes are held. With ", code("start --review"), rest)];
  }
  const lines = patch.replace(/\n$/, "").split("\n");
  const apply = [sandbox.running ? "When the run has ended, apply" : "Apply", " them with "];
  const discard = [", or delete them with ", code(`sbxctl discard ${sandbox.id}`), "."];
  const command = `sbxctl apply ${sandbox.id}${sandbox.review ? "" : " PATH..."}`; // protected paths must be named
  const content = [note(...apply, code(command), ...discard)];
  if (cut || lines.length > maxDiffLines) {
    content.push(el("p", "problem", `This diff is truncated. Read all of it with: sbxctl diff ${sandbox.id}`));
  }
  return [...content, ...files(lines.slice(0, maxDiffLines))];
}

// A line of a file's content starts with a space, a plus or a minus, so it cannot be mistaken for a heading.
function files(lines) {
  const blocks = [];
  let inHunk = false;
  for (const line of lines) {
    const starts = line.startsWith("diff ");
    inHunk = !starts && (inHunk || line.startsWith("@@"));
    if (starts || !blocks.length) blocks.push(el("div", "file"));
    if (!inHunk && /^(---|\+\+\+|index) /.test(line)) continue;
    const kind = starts ? "name" : inHunk ? ({ "+": "added", "-": "removed", "@": "hunk" }[line[0]] ?? "") : "hunk";
    blocks.at(-1).append(el("div", kind, starts ? line.replace(/^diff --git a\/(.*) b\/\1$/, "$1") : line));
  }
  return blocks;
}
