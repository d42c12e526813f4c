// Every page works without this script. It keeps them current, and makes them quicker to use.
import { keepDraft, restoreDraft } from "./drafts.js";
import { loadFold } from "./folds.js";
import { follow, refresh } from "./live.js";
import { showTimes } from "./times.js";

document.documentElement.classList.add("script");
showTimes(document);
setInterval(() => document.hidden || showTimes(document), 1000);
follow();
restoreDraft();

function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.contains(except)) menu.open = false;
  }
}

async function copy(button) {
  const text = button.parentElement.querySelector("pre");
  getSelection().selectAllChildren(text);
  // Plain HTTP has no clipboard, and then the selection is all that can be offered.
  await navigator.clipboard?.writeText(text.textContent);
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1200);
}

document.addEventListener("click", (event) => {
  closeMenus(event.target);
  const button = event.target.closest("button");
  const dialog = button?.popoverTargetElement;
  if (dialog instanceof HTMLDialogElement) {
    // A modal dialog holds the focus, which a popover does not.
    event.preventDefault();
    dialog.open ? dialog.close() : dialog.showModal();
  } else if (button?.hasAttribute("data-copy")) {
    copy(button).catch(() => {});
  }
});

document.querySelectorAll("details[open]").forEach(loadFold);
document.addEventListener("toggle", (event) => loadFold(event.target), true);

// Pointing at a node of a graph picks out its edges.
function traceEdges({ target }) {
  const name = target.closest?.(".node")?.dataset.name;
  for (const edge of document.querySelectorAll(name ? ".edge" : ".edge.traced")) {
    edge.classList.toggle("traced", edge.dataset.from === name || edge.dataset.to === name);
  }
}
document.addEventListener("pointerover", traceEdges);
document.addEventListener("focusin", traceEdges);

// A form with data-filter applies itself while it is filled in, and keeps its values in the address.
let typing;
function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
  history.replaceState(null, "", form.getAttribute("action") + (query.size ? "?" + query : ""));
  refresh();
}
document.addEventListener("input", ({ target }) => {
  if (!target.form?.hasAttribute("data-filter")) return;
  clearTimeout(typing);
  typing = setTimeout(filter, target instanceof HTMLSelectElement ? 0 : 200, target.form);
});

// A second click on a slow connection must not start a second run.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  keepDraft(form);
  if (Date.now() - form.sentAt < 2000) event.preventDefault();
  else form.sentAt = Date.now();
});

function step(by) {
  const rows = [...document.querySelectorAll("main [data-row]")];
  const at = rows.indexOf(document.activeElement);
  rows[Math.max(0, Math.min(rows.length - 1, at + by))]?.focus();
}

let lastKey = "";
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeMenus(null);
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog")) return;
  const going = lastKey === "g";
  lastKey = going ? "" : event.key;
  const search = document.querySelector("main input[type=search]");
  if (going) {
    document.querySelector(`.top [data-key="${CSS.escape(event.key.toUpperCase())}"]`)?.click();
  } else if (event.key === "/" && search) {
    event.preventDefault();
    search.focus();
    search.select();
  } else if (event.key === "j" || event.key === "k") {
    step(event.key === "j" ? 1 : -1);
  }
});
