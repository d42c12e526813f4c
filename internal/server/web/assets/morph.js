// morph makes an element's children like another's, and touches only what differs. What it leaves
// alone keeps its focus, selection, scroll position and typed text.
export function morph(old, fresh) {
  const wanted = new Set([...fresh.children].map((child) => idOf(child)));
  const byID = new Map();
  for (const child of [...old.children]) {
    if (idOf(child)) wanted.has(idOf(child)) ? byID.set(idOf(child), child) : child.remove();
  }
  let next = old.firstChild;
  for (const model of [...fresh.childNodes]) {
    const match = idOf(model) ? byID.get(idOf(model)) : alike(next, model);
    if (match?.nodeName !== model.nodeName) {
      old.insertBefore(model, next);
      continue;
    }
    // Moving a node resets it, so what has no ID and stands in its way goes instead.
    while (next && next !== match && !idOf(next)) next = remove(next);
    if (match === next) next = next.nextSibling;
    else old.insertBefore(match, next);
    update(match, model);
  }
  while (next) next = remove(next);
}

// A form's own id property is hidden by a field of that name.
function idOf(node) {
  return node.getAttribute?.("id");
}

function remove(node) {
  const after = node.nextSibling;
  node.remove();
  return after;
}

// kind tells apart the nodes that have no ID. A form that posts elsewhere is another form.
function kind(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  return [node.nodeName, node.classList[0], ...["name", "action", "popovertarget"].map((name) => node.getAttribute(name))].join();
}

// alike finds the node that stands for model, up to the next one with an ID.
function alike(from, model) {
  for (let node = from; node && !idOf(node); node = node.nextSibling) {
    if (kind(node) === kind(model)) return node;
    if (model.nodeType !== Node.ELEMENT_NODE) break;
  }
  return null;
}

function update(old, model) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== model.data) old.data = model.data;
    return;
  }
  if (old.pinned || old.isEqualNode(model) || old.loaded && old.dataset.load === model.dataset.load) return;
  old.loaded = false;
  // Folds and dialogs are the reader's. The server may open a fold once, by giving it data-unfold.
  if (model.hasAttribute("data-unfold") && !old.hasAttribute("data-unfold")) old.open = true;
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !model.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const following = old.hasAttribute("data-follow") && old.scrollHeight - old.scrollTop - old.clientHeight < 8;
  morph(old, model);
  if (following) old.scrollTop = old.scrollHeight;
}
