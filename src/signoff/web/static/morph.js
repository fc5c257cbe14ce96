// Makes an element like a newer one while keeping focus, selection, typing and what is unfolded.

const THE_PERSONS = new Set(["open", "data-busy", "data-saved", "data-current"]);

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (THE_PERSONS.has(name) || value === old.getAttribute(name)) continue;
    value === null ? old.removeAttribute(name) : old.setAttribute(name, value);
  }
  if (!old.hasAttribute("data-keep")) morphChildren(old, fresh);
}

// Not `.id`, which a form gives up to a field of that name.
const key = (node) => node.getAttribute?.("id") ?? "";

export function morphChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map(key));
  const named = new Map();
  for (const child of [...old.children]) {
    if (key(child)) wanted.has(key(child)) ? named.set(key(child), child) : child.remove();
  }
  let cursor = old.firstChild;
  const drop = () => {
    const gone = cursor;
    cursor = cursor.nextSibling;
    gone.remove();
  };
  for (const node of [...fresh.childNodes]) {
    const match = key(node) ? named.get(key(node)) : cursor && !key(cursor) && cursor;
    if (!match || match.nodeName !== node.nodeName) {
      old.insertBefore(node, cursor);
      continue;
    }
    // What lies before it is dropped, since moving an element would take its focus.
    while (cursor && cursor !== match && !key(cursor)) drop();
    cursor === match ? (cursor = cursor.nextSibling) : old.insertBefore(match, cursor);
    morph(match, node);
  }
  while (cursor) drop();
}
