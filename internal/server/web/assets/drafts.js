// A form that is refused leads back to its page, which would be empty. So what was typed is kept in
// the tab until the next page loads. Passwords and sensitive values never are.
const key = "furrow-draft";

function nameOf(form) {
  return [form.getAttribute("action"), form.closest("dialog")?.id].join(" ");
}

function fieldsOf(form) {
  return [...form.querySelectorAll("input:not([type=hidden], [type=password]), select, textarea")];
}

export function keepDraft(form) {
  // The form of a sensitive variable has the box checked, or has none.
  const open = form.querySelector("[name=sensitive]:not(:checked)");
  const values = fieldsOf(form).map((field) => field.name === "value" && !open ? "" : field.type === "checkbox" ? field.checked : field.value);
  try {
    sessionStorage.setItem(key, JSON.stringify({ name: nameOf(form), values }));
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
  if (!refusal || fields.length === 0 || fields.length !== draft.values.length) return;
  fields.forEach((field, i) => field[field.type === "checkbox" ? "checked" : "value"] = draft.values[i]);
  const dialog = form.closest("dialog");
  if (dialog) {
    form.querySelector(".fields").prepend(refusal.cloneNode(true));
    dialog.showModal();
  }
}
