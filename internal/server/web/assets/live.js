// A live page asks for its own address again, with the version that it shows. The server holds the
// request until the page would differ. Nothing is kept between requests, so any server can answer.
import { loadFold } from "./folds.js";
import { morph } from "./morph.js";
import { showTimes } from "./times.js";

const main = document.getElementById("main");
const connection = document.getElementById("connection");
const firstRetry = 500;
const lastRetry = 15000;
const patience = 60000;
let asking;

function report(state, text) {
  if (!connection || connection.textContent === text) return;
  connection.textContent = text;
  state ? connection.dataset.state = state : delete connection.dataset.state;
}

function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

async function show(response) {
  const fresh = document.createElement("template");
  fresh.innerHTML = await response.text();
  showTimes(fresh.content);
  const logs = new Set(main.querySelectorAll("[data-follow]"));
  morph(main, fresh.content);
  for (const log of main.querySelectorAll("[data-follow]")) {
    if (!logs.has(log)) log.scrollTop = log.scrollHeight;
  }
  main.querySelectorAll("details[open]").forEach(loadFold);
}

// ask waits for one answer, and shows it. It returns whether to ask again.
async function ask(signal) {
  const response = await fetch(location.pathname + location.search, {
    headers: { "Furrow-Version": main.dataset.version }, redirect: "manual", signal: AbortSignal.any([signal, AbortSignal.timeout(patience)]),
  });
  // Once the session has ended, the same address leads to the sign-in page, and back.
  const signedOut = response.type === "opaqueredirect" || response.status === 401;
  if (!signedOut && !response.ok) throw new Error(response.statusText);
  const upgraded = response.headers.get("Furrow-Assets") !== document.body.dataset.assets;
  // Servers of two versions may answer in turn, so a young page is not loaded again.
  if (signedOut || upgraded && performance.now() > patience && !document.querySelector("dialog[open], input:focus, textarea:focus")) {
    location.reload();
    return false;
  }
  if (response.status !== 204) await show(response);
  signal.throwIfAborted();
  main.dataset.version = response.headers.get("Furrow-Version") ?? "";
  report("live", "Live");
  await sleep(response.headers.get("Furrow-Rest"));
  return main.dataset.version !== "";
}

async function run(signal) {
  report("live", "Live");
  for (let delay = firstRetry; !signal.aborted;) {
    // A request that is held has reached a server.
    const reached = setTimeout(report, 1500, "live", "Live");
    try {
      if (!await ask(signal)) return report("", "");
      delay = firstRetry;
    } catch {
      clearTimeout(reached);
      if (signal.aborted) return;
      report("lost", "Reconnecting…");
      await sleep(delay * (0.5 + Math.random()));
      delay = Math.min(2 * delay, lastRetry);
    } finally {
      clearTimeout(reached);
    }
  }
}

function resume() {
  asking?.abort();
  if (document.hidden || !main.dataset.version) return;
  asking = new AbortController();
  run(asking.signal);
}

// refresh shows the page at the current address, at once.
export function refresh() {
  main.dataset.version = "none";
  resume();
}

export function follow() {
  for (const log of main.querySelectorAll("[data-follow]")) log.scrollTop = log.scrollHeight;
  document.addEventListener("visibilitychange", resume);
  resume();
}
