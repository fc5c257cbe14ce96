// What a refresh must keep, for each page of this tab: folds, scrolling and unsent text.

let name, kept;

export function recall() {
  name = location.pathname;
  kept = { open: {}, scroll: {}, drafts: {}, ...JSON.parse(sessionStorage.getItem(name)) };
}

export function remember() {
  for (const box of document.querySelectorAll("[data-scroll]")) kept.scroll[box.id] = [box.scrollLeft, box.scrollTop];
  sessionStorage.setItem(name, JSON.stringify(kept));
}

export function restoreScrolling() {
  for (const [id, place] of Object.entries(kept.scroll)) document.getElementById(id)?.scrollTo(...place);
}

const restored = new WeakSet();

export function restore() {
  const apply = (entries, set) => {
    for (const [id, value] of Object.entries(entries)) {
      const element = document.getElementById(id);
      if (element && !restored.has(element)) set(element, value), restored.add(element);
    }
  };
  apply(kept.open, (details, open) => (details.open = open));
  apply(kept.drafts, (field, text) => new URLSearchParams(location.search).has(field.name) || (field.value = text));
}

export function forgetDrafts(form) {
  for (const field of form.elements) delete kept.drafts[field.id];
}

addEventListener("pagehide", remember);
addEventListener(
  "toggle",
  ({ target }) => {
    if (target.id && target.matches("details")) (kept.open[target.id] = target.open), restored.add(target);
  },
  true,
);
addEventListener("input", ({ target }) => {
  // A stale draft of the settings would undo what was saved meanwhile.
  if (!target.id || !target.closest("form[data-post]:not([data-stored])")) return;
  kept.drafts[target.id] = target.value;
  restored.add(target);
});
