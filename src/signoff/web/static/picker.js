// A text field with a searchable list. With `data-many` it holds several choices, between commas.

const isPicker = (element) => element.matches?.("[role=combobox]");
const listOf = (input) => input.nextElementSibling;
const chosen = (input) => ("many" in input.dataset ? input.value.split(/[,，]\s*/) : [input.value]);

function show(input, words) {
  const list = listOf(input);
  for (const option of list.children) option.hidden = !option.textContent.toLowerCase().includes(words.toLowerCase());
  expand(input, Boolean(list.querySelector(":not([hidden])[role=option]")));
}

function expand(input, open) {
  listOf(input).hidden = !open;
  input.ariaExpanded = open;
  point(input, null);
}

function point(input, option) {
  for (const other of listOf(input).children) other.ariaSelected = other === option;
  input.setAttribute("aria-activedescendant", option?.id ?? "");
  option?.scrollIntoView({ block: "nearest" });
}

function take(input, option) {
  const values = chosen(input);
  const known = [...listOf(input).children].some((other) => other.dataset.value === values.at(-1));
  if (!known || !("many" in input.dataset)) values.pop();
  input.value = [...new Set([...values, option.dataset.value])].join(", ");
  input.dispatchEvent(new Event("input", { bubbles: true }));
  expand(input, false);
}

addEventListener("click", ({ target }) => isPicker(target) && show(target, ""));
addEventListener("focusout", ({ target }) => isPicker(target) && expand(target, false));
addEventListener("input", ({ target }) => isPicker(target) && show(target, chosen(target).at(-1).trim()));
addEventListener("mousedown", (event) => {
  const list = event.target.closest("[role=listbox]");
  const option = event.target.closest("[role=option]");
  if (list) event.preventDefault(); // The field keeps the focus.
  if (option) take(list.previousElementSibling, option);
});
addEventListener("keydown", (event) => {
  const input = event.target;
  if (!isPicker(input) || event.isComposing || event.ctrlKey || event.metaKey) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step && listOf(input).hidden) show(input, "");
  const options = [...listOf(input).children].filter((option) => !option.hidden);
  const at = options.findIndex((option) => option.ariaSelected === "true");
  if (step) point(input, options.at((at < 0 && step < 0 ? -1 : at + step) % options.length));
  else if (event.key === "Enter" && !listOf(input).hidden) take(input, options[Math.max(0, at)]);
  else if (event.key === "Escape") expand(input, false);
  else if (event.key !== "Enter") return; // Enter alone never starts a run from here.
  event.preventDefault();
});
