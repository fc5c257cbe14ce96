// What the browser fills in after each change: times in its own zone, and the bodies of what is unfolded.

import { restore } from "./memory.js";
import { morphChildren } from "./morph.js";
import { fragment } from "./session.js";

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const loaded = new WeakMap();
const formats = {};

function words(time) {
  const { lang } = document.documentElement;
  const format = (formats[lang] ??= {
    ago: new Intl.RelativeTimeFormat(lang, { numeric: "auto", style: "short" }),
    clock: new Intl.DateTimeFormat(lang, { timeStyle: "medium", hourCycle: "h23" }),
    date: new Intl.DateTimeFormat(lang, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" }),
  })[time.dataset.form];
  if (time.dataset.form !== "ago") return format.format(Math.min(time.dataset.at * 1000, 8e15));
  const age = Date.now() / 1000 - time.dataset.at;
  const [unit, size] = UNITS.find(([, size]) => age >= size) ?? ["second", Infinity];
  return format.format(-Math.floor(Math.max(0, age) / size), unit);
}

async function load(details) {
  const { src } = details.dataset;
  const box = details.querySelector(":scope > [data-lazy]");
  if (!details.open || loaded.get(details) === src) return;
  loaded.set(details, src);
  try {
    const content = await fragment(src);
    if (loaded.get(details) === src) morphChildren(box, content), complete();
  } catch (error) {
    loaded.delete(details);
    box.textContent = error.message;
  }
}

export function complete() {
  restore();
  for (const time of document.querySelectorAll("time")) {
    const text = words(time);
    if (time.textContent !== text) time.textContent = text;
  }
  for (const details of document.querySelectorAll("details[open][data-src]")) load(details);
}

addEventListener("toggle", ({ target }) => target.dataset.src && load(target), true);
