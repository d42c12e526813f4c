// loadFold fetches the contents of an open fold that has data-load. If that fails, its link remains.
export async function loadFold(fold) {
  const slot = fold.open && fold.querySelector(":scope > [data-load]");
  if (!slot || slot.loaded) return;
  const address = slot.dataset.load;
  slot.loaded = true;
  slot.ariaBusy = "true";
  try {
    const response = await fetch(address, { headers: { "Furrow-Part": "true" }, redirect: "manual" });
    const html = await response.text();
    slot.loaded = response.ok && slot.dataset.load === address;
    if (slot.loaded) slot.innerHTML = html;
  } catch {
    slot.loaded = false;
  }
  slot.ariaBusy = null;
}
