// Moves between pages, keeps the open one live, and carries out clicks and forms.

import { send } from "./forms.js";
import "./keys.js";
import { recall, remember, restoreScrolling } from "./memory.js";
import { morph } from "./morph.js";
import { complete } from "./parts.js";
import "./picker.js";
import * as reader from "./reader.js";
import { listen, parse, request, takeToken } from "./session.js";

const root = document.documentElement;
const app = () => document.getElementById("app");
const family = (path) => path.split("/").slice(0, 3).join("/");
let feed, typing, visits = 0, shown = location.pathname;

function draw(html, keep) {
  const page = new DOMParser().parseFromString(html, "text/html");
  [document.title, root.lang] = [page.title, page.documentElement.lang];
  keep ? morph(app(), page.getElementById("app")) : app().replaceWith(page.getElementById("app"));
}

async function visit(url, move = "replaceState") {
  const mine = ++visits;
  feed?.abort();
  const html = await request(url).then((response) => response.text(), () => null);
  if (mine !== visits) return;
  if (html === null) return root.classList.add("is-offline"), follow();
  remember();
  history[move](move === "replaceState" ? history.state : null, "", url);
  const keep = family(shown) === family(location.pathname) && !reader.feed() && !app().matches("[data-locked]");
  shown = location.pathname;
  draw(html, keep);
  arrive(!keep);
}

function arrive(isNew) {
  delete document.body.dataset.drawer;
  recall();
  complete();
  if (isNew) {
    const node = document.querySelector(".node[aria-current=true]")?.parentElement;
    node?.closest(".graph").scrollTo(node.getAttribute("x") - 60, node.getAttribute("y") - 60);
    restoreScrolling();
    (document.querySelector("[autofocus]") ?? document.getElementById("main")).focus({ preventScroll: true });
    reader.begin();
  }
  if (app().matches("[data-locked]")) app().dataset.locked = "surely";
  follow();
}

// A hidden tab lets go, since a browser has only six connections to one server.
function follow() {
  feed?.abort();
  if (document.hidden || !document.querySelector("[data-live]")) return;
  feed = new AbortController();
  listen(() => reader.feed() ?? location.href, feed.signal, hear);
}

function hear(news) {
  if (news.reload) return visit(location.href);
  if (news.page) draw(news.page, true);
  else if (news.parts) for (const part of [...parse(news.parts).children]) morph(document.getElementById(part.id), part);
  else return reader.hear(news);
  complete();
}

async function copy(text, button) {
  await navigator.clipboard.writeText(text);
  button.animate([{ color: "var(--good)", background: "var(--good-soft)" }, {}], 1200);
}

const drawer = (name) => () => (document.body.dataset.drawer = document.body.dataset.drawer === name ? "" : name);
const ACTIONS = {
  skip: () => document.getElementById("main").focus(),
  menu: drawer("menu"),
  outline: drawer("outline"),
  keys: () => document.getElementById("keys").showModal(),
  dialog: (button) => document.getElementById(button.value).showModal(),
  close: (button) => button.closest("dialog").close(),
  copy: (button) => copy(button.value, button),
  share: (button) => copy(location.origin + button.value, button),
  language: (button) => ((localStorage.language = button.value), visit(location.href)),
  theme() {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
  },
};

addEventListener("click", (event) => {
  const { target } = event;
  const [button, jump, link] = ["[data-do]", "[data-jump]", "a[href^='/']"].map((selector) => target.closest(selector));
  if (!button && !target.closest("#sidebar, #outline")) delete document.body.dataset.drawer;
  if (button) {
    event.preventDefault();
    ACTIONS[button.dataset.do](button);
  } else if (jump) {
    reader.jump(jump.dataset.jump);
  } else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    if (!link.closest("#cards")) return visit(link.href, "pushState");
    delete document.body.dataset.drawer;
    reader.jump(new URL(link.href).searchParams.get("at"));
  }
});

const search = (form) => visit(`${form.action}?${new URLSearchParams(new FormData(form))}`);

addEventListener("submit", async (event) => {
  const form = event.target;
  event.preventDefault();
  if (!form.dataset.post) return search(form);
  const before = visits;
  const answer = await send(form, event.submitter);
  if (answer && !("stored" in form.dataset)) form.reset();
  if (!answer || before !== visits) return; // Or the person has gone elsewhere meanwhile.
  if (answer.location) return visit(answer.location, "pushState");
  await visit(location.href);
  // Each form of the settings shows the same file, and one left as it was would undo this save.
  for (const one of "stored" in form.dataset ? document.forms : []) one.reset();
  form.dataset.saved = "";
});
addEventListener("input", ({ target }) => {
  if (target.type !== "search") return;
  clearTimeout(typing);
  typing = setTimeout(() => target.isConnected && search(target.form), 150);
});
addEventListener("popstate", () => visit(location.href));
document.addEventListener("visibilitychange", follow);
// An open tab keeps the hub from leaving, though it is hidden.
setInterval(() => (document.hidden ? request("/api/runs?limit=0").catch(() => {}) : complete()), 30_000);

takeToken();
recall();
if (app().matches("[data-locked]") || (localStorage.language ?? root.lang) !== root.lang) visit(location.href);
else arrive(true);
