// A form that is refused leads back to its page, which would be empty. So what was typed is kept in
// the tab until the next page loads. Passwords and sensitive values never are.
const key = "furrow-draft";

function nameOf(form) {
  return [form.getAttribute("action"), form.closest("dialog")?.id].join(" ");
}

function keyOf(field) {
  return field.type === "checkbox" ? field.name + "=" + field.value : field.name;
}

function fieldsOf(form) {
  return [...form.querySelectorAll("input:not([type=hidden], [type=password]), select, textarea")];
}

// Only what was edited is kept, so that the other fields show what is stored by the time that the form comes back.
function edit(field) {
  if (field.type === "checkbox") return field.checked === field.defaultChecked ? null : { checked: field.checked };
  const untouched = field.options ? field.selectedOptions[0]?.defaultSelected : field.value === field.defaultValue;
  return untouched ? null : { value: field.value };
}

// askAgain keeps a form from being sent without the sensitive value that it has lost.
function askAgain(field) {
  field.value = "";
  field.required = true;
  const hint = field.parentElement.querySelector("small") ?? field.parentElement.appendChild(document.createElement("small"));
  hint.textContent = "Enter the value again. A sensitive value is not kept when a form is refused.";
  // A live page would otherwise put the field back as the server drew it.
  field.parentElement.pinned = true;
}

export function keepDraft(form) {
  // The form of a sensitive variable has the box checked, or has none.
  const open = form.querySelector("[name=sensitive]:not(:checked)");
  const edits = {};
  for (const field of fieldsOf(form)) {
    const secret = field.name === "value" && !open;
    edits[keyOf(field)] = secret && edit(field) ? { lost: true } : edit(field);
  }
  try {
    sessionStorage.setItem(key, JSON.stringify({ name: nameOf(form), edits }));
  } catch {
    // The storage is full, or turned off.
  }
}

export function restoreDraft() {
  let draft;
  try {
    draft = JSON.parse(sessionStorage.getItem(key));
    sessionStorage.removeItem(key);
  } catch {
    return;
  }
  const refusal = document.querySelector(".flash .tone-bad");
  const form = [...document.forms].find((form) => nameOf(form) === draft?.name);
  const fields = form ? fieldsOf(form) : [];
  if (!refusal || fields.length === 0 || !draft.edits) return;
  for (const field of fields) {
    const edit = draft.edits[keyOf(field)];
    edit?.lost ? askAgain(field) : Object.assign(field, edit);
  }
  const dialog = form.closest("dialog");
  if (dialog) {
    form.querySelector(".fields").prepend(refusal.cloneNode(true));
    dialog.showModal();
  }
}
