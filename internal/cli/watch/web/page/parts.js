// The pieces that both the Changes tab and its questions are made of.
import { $, code, count, el, fill } from "./dom.js";

const mark = (kind) => el("span", `mark ${kind}`, kind.toUpperCase());

// redraw replaces an element's content if the value differs from the last one, so that a selection survives.
export function redraw(element, value, content) {
  const drawn = JSON.stringify(value);
  if (element.drawn === drawn) return;
  element.drawn = drawn;
  element.replaceChildren(...content());
}

// showEntry fills in a file's change, path and marks. markHeld is for a list in which not everything is held.
export function showEntry(entry, file, markHeld) {
  fill(entry, { change: file.change, path: file.path });
  entry.dataset.change = file.change;
  const marks = [markHeld && file.held && "held", file.protected && "protected", file.conflict && "conflict"];
  marks.push(file.undone && "undone");
  redraw($(".marks", entry), marks, () => marks.filter(Boolean).map(mark));
}

export function patchLines(patch) {
  const kinds = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };
  const lines = new DocumentFragment();
  for (const remark of patch.remarks) lines.append(el("div", "hunk", remark));
  for (const line of patch.lines) lines.append(el("div", kinds[line[0]] ?? "", line));
  return lines;
}

const shortName = (name) => name.replace(/^(ref: )?refs\/heads\/|^ref: /, "");
export const shortValue = (value) => (value.startsWith("ref: ") ? shortName(value) : value.slice(0, 7));

export function refLines(ref) {
  const [before, after] = [ref.before, ref.after].map(shortValue);
  const move = !before ? `created at ${after}` : !after ? `deleted, was ${before}` : `${before} → ${after}`;
  const facts = [move, ref.commit_count && count(ref.commit_count, "commit")];
  if (ref.repository !== ".git") facts.push(`in ${ref.repository}`);
  const title = el("p", "", el("b", "", shortName(ref.name)), " ");
  title.append(el("span", "dim", facts.filter(Boolean).join(" · ")), " ", ref.conflict ? mark("conflict") : "");
  const commits = ref.commits.map(({ id, subject }) => el("p", "commit", code(id.slice(0, 7)), " ", subject));
  const more = ref.commit_count - commits.length;
  return [title, ...commits, more > 0 ? el("p", "commit dim", `and ${more} more`) : ""];
}
