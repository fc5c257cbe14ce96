// The keyboard. An element with `data-key` is clicked by that key; `g` begins a pair.

import { stepTurn } from "./reader.js";

let prefix = "";

function stepRow(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const at = rows.indexOf(document.activeElement);
  rows[Math.max(0, Math.min(at + step, rows.length - 1))]?.focus();
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.isComposing || event.defaultPrevented) return;
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.form) {
    // From the reason for a rejection, it must reject, whichever button comes first.
    const button = target.dataset.for ? `button[value=${target.dataset.for}]` : "button:not([type=button])";
    event.preventDefault();
    return target.form.requestSubmit(target.form.querySelector(button));
  }
  if (key === "Escape") {
    delete document.body.dataset.drawer;
    if (!target.closest("dialog")) target.blur();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest("input, textarea, select, dialog")) return;
  const typed = prefix + key;
  prefix = typed === "g" ? "g" : "";
  const step = { j: 1, k: -1 }[typed];
  const element = document.querySelector(`[data-key="${CSS.escape(typed)}"]`);
  if (step) stepTurn(step) || stepRow(step);
  else if (element) element.click();
  else if (typed === "/" && document.getElementById("search")) document.getElementById("search").select();
  else if (typed === "/") document.querySelector("[data-key=gc]")?.click();
  else return;
  event.preventDefault();
});
