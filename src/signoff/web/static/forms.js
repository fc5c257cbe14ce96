// Sends a form as JSON. In a field's name, `a/b` nests and `a[]` makes a list.

import { forgetDrafts } from "./memory.js";
import { request } from "./session.js";

function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  if ("verbatim" in field.dataset) return field.value;
  if ("null" in field.dataset || !field.value.trim()) return null;
  if ("many" in field.dataset) return field.value.split(/[,，\s]+/).filter(Boolean);
  return field.type === "number" ? field.valueAsNumber : field.value;
}

function content(form, button) {
  const body = {};
  const fields = [...form.elements].filter((field) => field.tagName !== "BUTTON");
  for (const field of [...fields, button]) {
    if (!field?.name || (field.dataset.for ?? button?.value) !== button?.value) continue;
    const value = valueOf(field);
    if (value === null && field !== button && !("stored" in form.dataset)) continue;
    const path = field.name.replace("[]", "").split("/");
    const name = path.pop();
    path.reduce((table, part) => (table[part] ??= {}), body)[name] = field.name.endsWith("[]") ? [value] : value;
  }
  return JSON.stringify(body);
}

// Returns the answer, or nothing once the form shows why there is none.
export async function send(form, button) {
  if ("busy" in form.dataset) return;
  const fault = form.querySelector(".fault");
  form.dataset.busy = fault.textContent = "";
  try {
    const response = await request(form.dataset.post, { method: "POST", body: content(form, button) });
    const answer = await response.json().catch(() => ({ error: response.statusText }));
    if (!response.ok) throw new Error(answer.error);
    forgetDrafts(form);
    form.closest("dialog")?.close();
    return answer;
  } catch (error) {
    fault.textContent = error.message;
  } finally {
    delete form.dataset.busy;
  }
}

addEventListener("input", ({ target }) => delete target.form?.dataset.saved);
