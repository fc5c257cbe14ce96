// A conversation: the outline has every turn, the transcript only those around the reader.

import { morph, morphChildren } from "./morph.js";
import { complete } from "./parts.js";
import { fragment, parse } from "./session.js";

const TITLE = 44; // The height of a turn's sticking title.
const byId = (id) => document.getElementById(id);
const turns = () => [...byId("transcript").querySelectorAll(".turn")];
const isAtEnd = (box) => box.scrollHeight - box.scrollTop - box.clientHeight < 40;
const isFollowing = () => !byId("later") && isAtEnd(byId("transcript"));
const offset = (element) => element.getBoundingClientRect().top - byId("transcript").getBoundingClientRect().top;
const lastPosition = () => byId("cards").lastElementChild?.lastElementChild.id.slice(5) ?? 0;
let titles, edges, jumps = 0, placed = null, noting, since = 0, current;

export function begin() {
  edges?.disconnect();
  const transcript = byId("transcript");
  if (!transcript) return;
  edges = new IntersectionObserver((seen) => seen.forEach((edge) => edge.isIntersecting && extend(edge.target)), {
    root: transcript,
    rootMargin: "600px 0px",
  });
  [since, titles] = [lastPosition(), {}];
  transcript.addEventListener("scroll", scrolled, { passive: true });
  land(new URLSearchParams(location.search).get("at"), history.state?.offset);
  transcript.focus({ preventScroll: true });
}

export const feed = () => byId("reader") && `${byId("reader").dataset.base}?since=${since}`;

export async function jump(anchor) {
  const mine = ++jumps;
  const { base } = byId("reader").dataset;
  const isHere = anchor ? byId(anchor) : !byId("later");
  if (!isHere) {
    const content = await fragment(`${base}/turns?at=${anchor}`);
    if (mine !== jumps || byId("reader")?.dataset.base !== base) return;
    byId("transcript").replaceChildren(content);
    complete();
  }
  history.replaceState(null, "", anchor ? `${base}?at=${anchor}` : base);
  land(anchor);
}

export function stepTurn(step) {
  if (!byId("reader")) return false;
  const cards = [...document.querySelectorAll(".card")];
  const card = cards[cards.indexOf(byId(`card-${current}`)) + step];
  if (card) jump(`p${card.id.slice(5)}`);
  return true;
}

export function hear(news) {
  if (news.titles) {
    byId("title-failure").hidden = !news.failure;
    byId("title-failure").querySelector("span > span").textContent = news.failure;
    Object.assign(titles, news.titles);
    return retitle(news.titles);
  }
  const [transcript, cards] = [byId("transcript"), byId("cards")];
  const [following, atLastCard] = [isFollowing(), isAtEnd(cards)];
  if (news.complete) morphChildren(cards, parse(news.cards));
  else for (const ream of [...parse(news.cards).children]) byId(ream.id) ? merge(byId(ream.id), ream, true) : cards.append(ream);
  merge(transcript, parse(news.turns), !byId("later"));
  since = lastPosition();
  if (news.complete) turns().forEach(number), retitle(titles);
  complete();
  if (following) (transcript.scrollTop = transcript.scrollHeight), (placed = transcript.scrollTop);
  if (following && (atLastCard || news.complete)) current = since;
  if (news.complete || (following && atLastCard)) point(current);
}

// The first paint comes from the log's end, where no turn knows its number.
function number(turn) {
  turn.querySelector("i").textContent = byId(`card-${turn.id.slice(1)}`)?.querySelector("i").textContent;
}

function merge(box, content, append) {
  for (const fresh of [...content.children]) {
    if (byId(fresh.id)) morph(byId(fresh.id), fresh);
    else if (append) box.append(fresh);
  }
}

function retitle(titles) {
  for (const [position, title] of Object.entries(titles)) {
    for (const id of [`card-${position}`, `p${position}`]) byId(id)?.querySelector("[data-title]").replaceChildren(title);
  }
}

// With `top`, the reader is back where they were; without, they have asked for this item.
function land(anchor, top) {
  const transcript = byId("transcript");
  const target = anchor ? (byId(anchor) ?? turns().findLast((t) => +t.id.slice(1) <= parseInt(anchor.slice(1))) ?? turns()[0]) : null;
  if (target && top === undefined) {
    for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    if (!target.matches(".turn")) target.animate([{ boxShadow: "0 0 0 2px var(--accent)" }, {}], 1600);
  }
  top ??= target?.matches(".turn") ? 0 : TITLE + 8;
  transcript.scrollTop = target ? transcript.scrollTop + offset(target) - top : transcript.scrollHeight;
  placed = transcript.scrollTop;
  point((target?.closest(".turn") ?? turns().at(-1))?.id.slice(1));
  watchEdges();
}

function point(position) {
  current = position;
  byId("cards").querySelector("[data-current]")?.removeAttribute("data-current");
  const card = byId(`card-${position}`);
  card?.setAttribute("data-current", "");
  const [box, place] = [byId("cards"), card ?? byId("cards")].map((one) => one.getBoundingClientRect());
  if (place.bottom < box.top + 30 || place.top > box.bottom - 30) card?.scrollIntoView({ block: "nearest" });
}

function watchEdges() {
  edges.disconnect();
  for (const edge of byId("transcript").querySelectorAll("[data-more]")) edges.observe(edge);
}

async function extend(edge) {
  edges.unobserve(edge);
  const content = await fragment(edge.dataset.more);
  if (!edge.isConnected) return;
  content.getElementById(edge.id === "earlier" ? "later" : "earlier")?.remove();
  const [transcript, first] = [byId("transcript"), turns()[0]];
  const before = offset(first);
  edge.replaceWith(content);
  complete();
  const wasPlaced = placed === transcript.scrollTop;
  transcript.scrollTop += offset(first) - before;
  if (wasPlaced) placed = transcript.scrollTop;
  watchEdges();
}

// The address follows the reader, so that a refresh or a copied link shows the same.
function scrolled() {
  clearTimeout(noting);
  noting = setTimeout(note, 80);
}

function note() {
  if (!byId("reader") || placed === byId("transcript").scrollTop) return;
  placed = null;
  const { base } = byId("reader").dataset;
  const turn = turns().findLast((one) => offset(one) <= TITLE) ?? turns()[0];
  const item = [...turn.querySelectorAll(":scope > [data-anchor]")].findLast((one) => offset(one) <= TITLE) ?? turn;
  if (isFollowing()) history.replaceState(null, "", base);
  else history.replaceState({ offset: offset(item) }, "", `${base}?at=${item.id}`);
  point((isFollowing() ? turns().at(-1) : turn).id.slice(1));
}
