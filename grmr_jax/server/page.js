// Users' text only ever enters the page as text nodes.
const $ = (id) => document.getElementById(id);
const token = location.hash.replace(/^#token=/, "");
const files = new Map(); // Their texts, by name.
let dialog = null; // Its address.
let shown = new Map(); // Each document's text and paragraph, by name.
let busy = false;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function call(method, path, body) {
  const headers = { "content-type": "application/json" };
  if (token) headers.authorization = `Bearer ${token}`;
  const options = { method, headers, body: JSON.stringify(body), keepalive: !body };
  const reply = await fetch(path, options).catch(() => {
    throw new Error("The server can't be reached. Is it still running?");
  });
  if (reply.status === 204) return null;
  const content = await reply.json().catch(() => ({ detail: reply.statusText }));
  if (!reply.ok) throw new Error(content.detail);
  return content;
}

// One action runs at a time, and its failure is shown.
function action(work) {
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    $("problem").textContent = "";
    $("status").textContent = "Reading…";
    try {
      await work(event);
    } catch (error) {
      $("problem").textContent = error.message;
    }
    busy = false;
    $("status").textContent = "";
    $("undo").disabled = $("correct").disabled = !$("turns").children.length;
  };
}

async function addFiles(list) {
  for (const file of [...list]) {
    if (file.size > 4e6) throw new Error(`${file.name} is too large.`);
    let text;
    try {
      text = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
    } catch {
      throw new Error(`${file.name} is not UTF-8 text. Save it as UTF-8.`);
    }
    let name = file.name;
    for (let count = 2; files.has(name); count++) name = `${file.name} (${count})`;
    files.set(name, text.replace(/\r\n?/g, "\n"));
    const remove = element("button", { type: "button", ariaLabel: `Remove ${name}` }, "Remove");
    const item = $("chosen").appendChild(element("li", {}, name, remove));
    remove.onclick = () => {
      files.delete(name);
      item.remove();
      $("files").focus();
    };
  }
}

function mark(answer) {
  for (const { text, paragraph } of shown.values()) {
    if (paragraph.children.length) paragraph.textContent = text;
  }
  if (!answer?.document) return;
  const { text, paragraph } = shown.get(answer.document);
  const characters = [...text]; // The offsets count code points, which a string's indices don't.
  const part = (...range) => characters.slice(...range).join("");
  const marked = element("mark", {}, part(answer.start, answer.end));
  paragraph.replaceChildren(part(0, answer.start), marked, part(answer.end));
  marked.scrollIntoView({ block: "center" });
}

function answerLine(answer, note = `${Math.round(100 * answer.score)}%`) {
  const source = shown.size > 1 && answer.document ? `, ${answer.document}` : "";
  const properties = { className: "answer", type: "button", onclick: () => mark(answer) };
  const button = element("button", properties, answer.text);
  return element("p", {}, button, " ", element("small", {}, note + source));
}

function addTurn(question, answer, note) {
  const turn = element("li", { question, answer }, element("p", {}, question));
  turn.append(answerLine(answer, note));
  if (answer.alternatives.length) {
    const others = answer.alternatives.map((each) => answerLine(each));
    turn.append(element("details", {}, element("summary", {}, "Other answers"), ...others));
  }
  $("turns").append(turn);
  turn.scrollIntoView({ block: "nearest" });
  mark(answer);
}

function showCorrecting(isShown) {
  $("correcting").hidden = !isShown;
  $("asking").hidden = isShown;
  $(isShown ? "correction" : "question").focus();
}

function showDialog(address) {
  if (dialog) call("DELETE", dialog).catch(() => {}); // It may have expired.
  dialog = address;
  $("setup").hidden = Boolean(dialog);
  $("dialog").hidden = $("change").hidden = !dialog;
  $("turns").replaceChildren();
  if (dialog) showCorrecting(false);
  else $("passage").focus();
}

$("setup").onsubmit = action(async () => {
  const pasted = $("passage").value.trim() ? [["Pasted text", $("passage").value]] : [];
  const documents = new Map([...pasted, ...files]);
  if (!documents.size) throw new Error("Paste a text or add a file first.");
  const { id } = await call("POST", "dialogs", { documents: Object.fromEntries(documents) });
  shown = new Map();
  $("texts").replaceChildren();
  for (const [name, text] of documents) {
    const paragraph = element("p", { dir: "auto" }, text);
    shown.set(name, { text, paragraph });
    $("texts").append(element("h2", {}, name), paragraph);
  }
  showDialog(`dialogs/${id}`);
});

$("asking").onsubmit = action(async () => {
  const question = $("question").value;
  addTurn(question, await call("POST", `${dialog}/questions`, { question, alternatives: 3 }));
  if ($("question").value === question) $("question").value = ""; // Unless more was typed.
});

$("correcting").onsubmit = action(async () => {
  const answer = await call("PUT", `${dialog}/questions/last`, { text: $("correction").value });
  const last = $("turns").lastElementChild;
  last.remove();
  addTurn(last.question, answer, "corrected");
  showCorrecting(false);
});

$("undo").onclick = action(async () => {
  await call("DELETE", `${dialog}/questions/last`);
  $("turns").lastElementChild.remove();
  mark($("turns").lastElementChild?.answer);
  showCorrecting(false);
});

$("correct").onclick = () => {
  $("correction").value = getSelection().toString();
  showCorrecting($("correcting").hidden);
};
$("correction").onkeydown = (event) => {
  if (event.key === "Escape") showCorrecting(false);
};
$("change").onclick = action(() => showDialog(null));
$("files").onchange = action(() => addFiles($("files").files).finally(() => ($("files").value = "")));

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
const drop = action((event) => {
  if (dialog) throw new Error("Choose Start over first, which ends this conversation.");
  return addFiles(event.dataTransfer.files);
});
addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
addEventListener("drop", (event) => hasFiles(event) && drop(event));
addEventListener("pagehide", () => showDialog(null));
