// The server writes instants, so that a page in which nothing happens stays the same. This shows
// them as distances from now.
const units = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"]];

function span(seconds, parts) {
  const from = units.findIndex(([size]) => seconds >= size);
  if (from < 0) return "0s";
  return units.slice(from, from + parts).map(([size, unit]) => {
    const count = Math.floor(seconds / size);
    seconds -= count * size;
    return count + unit;
  }).join(" ");
}

function describe(time) {
  const at = new Date(time.dateTime);
  const past = (Date.now() - at) / 1000;
  if (time.hasAttribute("data-elapsed")) return span(past, 2);
  if (time.hasAttribute("data-clock")) {
    const today = at.toDateString() === new Date().toDateString();
    return at.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "medium", hourCycle: "h23" });
  }
  if (past > 0 && time.parentElement?.hasAttribute("data-upcoming")) return "now";
  if (Math.abs(past) > 30 * 86400) return at.toLocaleDateString([], { dateStyle: "medium" });
  if (Math.abs(past) < 1) return "now";
  return past > 0 ? span(past, 1) + " ago" : "in " + span(-past, 1);
}

export function showTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    const text = describe(time);
    if (time.textContent !== text) time.firstChild.data = text;
    time.title ||= new Date(time.dateTime).toString();
  }
}
