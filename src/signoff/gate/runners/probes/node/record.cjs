// What the probes in Node share.
const { appendFileSync, readFileSync } = require("fs");
const path = require("path");

const folder = process.env.SIGNOFF_RESULTS;
const request = JSON.parse(readFileSync(path.join(folder, "request.json"), "utf8"));
const stem = path.join(folder, `${Date.now()}000000-${process.pid}`);
const start = process.cwd();
const { stringify } = JSON;

function begin(runner) {
  const write = (lines) => appendFileSync(`${stem}.jsonl`, lines.map((line) => `${stringify(line)}\n`).join(""));
  const clean = (text) => Buffer.from(text.replace(/\x1b\[[\d;]*m/g, "")).toString();
  const cases = [];
  const counts = new Map();
  write([{ start: runner }]);
  return {
    // Without names, the case is the file itself.
    add(file, names, status, { line, message, group = false } = {}) {
      const title = clean([path.relative(start, file), ...names].join(" > "));
      counts.set(title, (counts.get(title) || 0) + 1);
      const id = counts.get(title) > 1 ? `${title} #${counts.get(title)}` : title;
      message = clean(String(message || "").trim().slice(0, 300));
      cases.push({ case: { id, status, file, line: line || 0, message, group } });
    },
    end: (early = "") => write([...cases, { end: early }]),
  };
}

// Takes our additions out of the environment, so that tests see the one they always do.
function withdraw() {
  for (const [name, text, separator] of request.added) {
    const rest = (process.env[name] || "").split(text + separator).join("").split(text).join("");
    if (rest) process.env[name] = rest;
    else delete process.env[name];
  }
  delete process.env.SIGNOFF_RESULTS;
  delete process.env.SIGNOFF_JUNIT;
}

// Jest and Vitest write the same JSON report. `options` are added to the command line; `narrowing` too, unless that
// has filters of its own, which ours would widen.
function followReport(runner, report, options, narrowing) {
  const words = process.argv.slice(2);
  if (words.some((word) => /^(--(version|help|listTests|showConfig|clearCache)|list|bench|init)$/.test(word))) return;
  const narrow = request.only && words.every((word) => /^(-.*|run)$/.test(word));
  const end = process.argv.indexOf("--");
  const first = narrow ? [...narrowing(), "--passWithNoTests"] : [];
  process.argv.splice(words[0] === "run" ? 3 : 2, 0, ...first);
  process.argv.splice(end < 0 ? Infinity : end + first.length, 0, ...options, ...(request.thorough ? ["--bail=0"] : []));
  const record = begin(runner);
  withdraw();
  process.on("exit", () => {
    let files;
    try {
      files = JSON.parse(readFileSync(path.resolve(start, report), "utf8")).testResults;
    } catch {
      return;
    }
    for (const { name, status, message, assertionResults: tests } of files) {
      for (const test of tests) {
        const outcome = ["passed", "failed"].includes(test.status) ? test.status : "skipped";
        const details = { line: test.location?.line, message: test.failureMessages?.[0]?.split("\n    at ")[0] };
        record.add(name, [...test.ancestorTitles.filter(Boolean), test.title], outcome, details);
      }
      if (status === "failed" && !tests.some((test) => test.status === "failed")) {
        record.add(name, [], "failed", { message, group: true });
      }
    }
    record.end();
  });
}

// The value of an option on the command line.
function option(name) {
  const at = process.argv.findIndex((word) => word === name || word.startsWith(`${name}=`));
  return at < 0 ? undefined : process.argv[at].slice(name.length + 1) || process.argv[at + 1];
}

module.exports = { begin, followReport, option, request, stem, withdraw };
