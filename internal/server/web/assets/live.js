// A live page asks for its own address again, with the version that it shows. The server holds the
// request until the page would differ. Nothing is kept between requests, so any server can answer.
import { morph } from "./morph.js";
import { showTimes } from "./times.js";

const main = document.getElementById("main");
const connection = document.getElementById("connection");
const firstRetry = 500;
const lastRetry = 15000;
let asking;

function report(state, text) {
  if (!connection || connection.textContent === text) return;
  connection.textContent = text;
  state ? connection.dataset.state = state : delete connection.dataset.state;
}

// ask waits for one answer, and shows it. It returns whether to ask again.
async function ask(signal) {
  const response = await fetch(location.pathname + location.search, {
    headers: { "Furrow-Version": main.dataset.version }, redirect: "manual", signal: AbortSignal.any([signal, AbortSignal.timeout(60000)]),
  });
  if (response.type === "opaqueredirect" || response.status === 401) {
    // The session has ended. The same address now leads to the sign-in page, and back.
    location.reload();
    return false;
  }
  if (!response.ok) throw new Error(response.statusText);
  if (response.status === 204) return true;
  if (response.headers.get("Furrow-Assets") !== document.body.dataset.assets && !document.querySelector("dialog[open], input:focus, textarea:focus")) {
    location.reload();
    return false;
  }
  const fresh = document.createElement("template");
  fresh.innerHTML = await response.text();
  showTimes(fresh.content);
  morph(main, fresh.content);
  main.dataset.version = response.headers.get("Furrow-Version") ?? "";
  return main.dataset.version !== "";
}

async function run(signal) {
  report("live", "Live");
  for (let delay = firstRetry; !signal.aborted;) {
    // A request that is held has reached a server.
    const reached = setTimeout(report, 1500, "live", "Live");
    try {
      if (!await ask(signal)) return report("", "");
      report("live", "Live");
      delay = firstRetry;
    } catch {
      clearTimeout(reached);
      if (signal.aborted) return;
      report("lost", "Reconnecting…");
      await new Promise((resolve) => setTimeout(resolve, delay * (0.5 + Math.random())));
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
