import { act } from "./api.js";
import { $, fill, ignoreClicks, sync } from "./dom.js";

const questionSeconds = 60;
const notify = $("#notify");

notify.hidden = globalThis.Notification?.permission !== "default";
notify.onclick = async () => (notify.hidden = (await Notification.requestPermission()) !== "default");

export function showQuestions(questions) {
  const list = $("#questions");
  const before = list.children.length;
  const moved = sync(list, "question", questions, (q) => `${q.sandbox} ${q.id}`, showQuestion);
  if (moved) ignoreClicks(list);
  if (list.children.length !== before) ignoreClicks($("#hosts"));
  document.title = questions.length ? `(${questions.length}) sbx watch` : "sbx watch";
}

function showQuestion(row, question) {
  fill(row, { project: question.project, host: question.host, left: `denied in ${question.left} s` });
  $(".countdown", row).style.width = `${(100 * question.left) / questionSeconds}%`;
  if (row.onclick) return;
  row.onclick = ({ target }) => {
    const { reply } = target.dataset;
    if (reply) act(question.sandbox, "answer", { question: question.id, reply }, row.querySelectorAll("button"));
  };
  if (document.hidden && globalThis.Notification?.permission === "granted") {
    const options = { body: question.host, tag: "question" };
    new Notification("A sandbox is waiting for your answer", options).onclick = () => focus();
  }
}
