// Apply, discard and undo, with the questions that come before them.
import { post } from "./api.js";
import { $, ask, count, el, toast } from "./dom.js";
import { patchLines, shortValue, showEntry } from "./parts.js";

const progress = { apply: "Applying…", discard: "Discarding…", undo: "Undoing…" };

// settle acts on target.file or, without one, on all changes of target.sandbox.
export async function settle(what, target) {
  try {
    // Each of these resolves to the rest of the request, or to "" if the user has cancelled.
    const request = await { apply, discard, undo }[what](target);
    if (!request) return;
    toast(progress[what], { busy: true });
    const { done, restore } = await post(target.sandbox.id, what, { key: target.file?.key, ...request });
    toast(done, { command: restore });
  } catch (error) {
    toast(error.message, { failed: true });
  }
}

// remarks has the words that come before each of a plan's lists.
const remarks = {
  backups: "The later commits stay in",
  unnamed: "Kept, since the earlier version of a protected file may be another sandbox's. Undo each by itself",
  users: "Left as it is, since the sandbox could not write it. Undo it by itself to put it back too",
  elsewhere: "Left as it is, since another worktree has it checked out. Name it to sbxctl undo to put it back too",
  only_copies: "Kept, since it was moved in from an ignored folder or from elsewhere, and may be the only copy",
  uncovered: "Not covered by the snapshot, and left as it is",
};

const note = (text) => el("p", "dim", text);

function checkbox(text) {
  const input = Object.assign(el("input", ""), { type: "checkbox" });
  return [input, el("label", "", input, " ", text)];
}

async function apply({ sandbox, totals, file, patch }) {
  if (file?.protected) {
    // The question has its own copy of the patch, which stays as it is while the sandbox goes on writing.
    const text = `Apply this change to ${file.path}? Your tools run it automatically, outside any sandbox.`;
    return (await ask(text, "Apply it", el("div", "patch scroll", patchLines(patch)))) && { version: patch.version };
  }
  if (file?.conflict) {
    const text = `You changed ${file.path} too. Replace your version? It goes to the trash.`;
    return (await ask(text, "Replace it")) && { overwrite: true };
  }
  if (file) return {};
  const details = [note("That includes its commits and ignored files. Whatever is replaced goes to the trash.")];
  if (totals.protected) details.push(note("Protected paths stay held. Each has a button of its own."));
  const conflicts = `${count(totals.conflicts, "conflict")}: ${totals.conflict_paths}`;
  const [overwrite, label] = checkbox(`Use the sandbox's side of ${conflicts}. Otherwise nothing is applied.`);
  if (totals.conflicts) details.push(label);
  const agreed = await ask(`Apply the changes of ${sandbox.project} (${sandbox.id})?`, "Apply them", ...details);
  return agreed && { overwrite: overwrite.checked };
}

async function discard({ sandbox, file }) {
  if (file) return {};
  const what = sandbox.review
    ? `everything that ${sandbox.project} (${sandbox.id}) wrote`
    : `everything that the runs of ${sandbox.project} wrote to protected paths`;
  return (await ask(`Discard ${what}? It goes to the trash.`, "Discard it")) && {};
}

async function undo(target, overwrite = false) {
  const { sandbox, file, patch } = target;
  toast("Finding out what undo would do…", { busy: true });
  const plan = await post(sandbox.id, "plan-undo", { key: file?.key, overwrite });
  $("#toast").hidden = true;
  const steps = stepsOf(plan);
  const details = steps.length ? [el("div", "scroll", ...steps)] : [];
  if (file?.protected && patch) details.push(el("div", "patch scroll", patchLines(patch)));
  if (!plan.empty) {
    const text = "Your own edits during the run are among these changes. Whatever is replaced goes to the trash.";
    details.push(el("p", "", text));
  }
  if (plan.overwritten) details.push(el("p", "", `This also undoes ${count(plan.overwritten, "later change")}.`));
  for (const [list, remark] of Object.entries(remarks)) {
    if (plan[list]) details.push(note(`${remark}: ${plan[list]}`));
  }
  if (plan.written.conflicts && !overwrite) {
    const again = Object.assign(el("button", "", "Undo those too…"), { value: "overwrite" });
    const kept = `What has changed again since the run ended is kept: ${count(plan.written.conflicts, "conflict")}. `;
    details.push(el("p", "", kept, again));
  }
  const text = `Put ${file?.path ?? "everything"} back as it was when ${sandbox.project} (${sandbox.id}) began?`;
  const answer = await (plan.empty ? ask("There is nothing to undo.", "", ...details) : ask(text, "Undo", ...details));
  if (answer === "overwrite") return undo(target, true);
  return answer && { version: plan.version, overwrite };
}

// stepsOf says what undo does to each file and ref.
function stepsOf({ files, matching, refs, more_refs: moreRefs, repositories }) {
  const verb = (conflict, isNew, otherwise) => (conflict ? "keep" : isNew ? "remove" : otherwise);
  const refStep = (ref) => {
    const to = ref.before && !ref.conflict ? ` to ${shortValue(ref.before)}` : "";
    const commits = ref.commit_count ? `, with ${count(ref.commit_count, "commit")} of the run` : "";
    const where = ref.repository === ".git" ? "" : ` in ${ref.repository}`;
    const path = ref.name + where + to + (to ? commits.replace("with", "without") : commits);
    return step({ change: verb(ref.conflict, !ref.before, "reset"), path, conflict: ref.conflict });
  };
  const more = (n, noun) => (n > 0 ? [el("p", "entry dim", `and ${count(n, noun)}`)] : []);
  return [
    ...files.map((file) => step({ ...file, change: verb(file.conflict, file.change === "added", "restore") })),
    ...more(matching - files.length, "more file"),
    ...refs.map(refStep),
    ...more(moreRefs, "more ref"),
    ...(repositories ? [step({ change: "restore", path: `git's own files in ${repositories}` })] : []),
  ];
}

function step(file) {
  const entry = el("div", "entry", ...$("template#entry").content.firstElementChild.cloneNode(true).children);
  showEntry(entry, file);
  return entry;
}
