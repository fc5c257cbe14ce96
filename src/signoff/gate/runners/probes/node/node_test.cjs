// The probe in node:test. It listens to the stream that feeds the reporters: one more --test-reporter would make Node
// refuse a command that names a reporter without a destination.
const { readFileSync, realpathSync } = require("fs");
const path = require("path");
const { Readable } = require("stream");
const { begin, request, withdraw } = require("./record.cjs");

const wanted = (file) => !request.only || request.only.includes(realpathSync(file));
const declaresTests = (file) => /node:test[^]*^(await )?(test|it|describe|suite)\(/m.test(readFileSync(file, "utf8"));

function listen() {
  let record, stream;
  let early = "";
  const names = [];
  const open = new Map();

  function start() {
    record = begin("node:test");
    if (!request.only) withdraw();
    process.on("exit", () => {
      const left = [...open].find(([, count]) => count > 0);
      record.end(early || (left ? `never finished ${left[0]}` : ""));
    });
  }

  function hear(type, { name, nesting, line, skip, todo, details, ...data }) {
    const whole = nesting === 0 && path.resolve(name) === (data.file || name);
    const file = (data.file || (whole ? name : process.argv[1])).replace(/^file:\/\//, "");
    const count = (step) => whole || open.set(name, (open.get(name) || 0) + step);
    if (type === "test:enqueue") return count(1);
    names.splice(nesting, Infinity, name);
    if (type === "test:start") return;
    count(-1);
    const failed = type === "test:fail" && !todo;
    const message = details?.error?.cause?.message || details?.error?.message;
    if (whole && !wanted(file)) return;
    // Node counts a file that exits with 0 before it reports as one test that passed.
    if (whole && !failed && declaresTests(file)) early = `got no result from ${path.basename(file)}`;
    else if (whole) record.add(file, [], failed ? "failed" : "passed", { message, group: failed });
    else if (details?.error?.failureType === "subtestsFailed") return;
    else if (failed || skip || todo || details?.type !== "suite") {
      const status = failed ? "failed" : skip || todo ? "skipped" : "passed";
      record.add(file, names, status, { line, message, group: details?.type === "suite" });
    }
  }

  const inherited = Object.getPrototypeOf(Readable.prototype);
  function emit(type, data) {
    if (/^test:(enqueue|start|pass|fail)$/.test(String(type)) && this.constructor.name === "TestsStream") {
      stream ??= this;
      if (!record) start();
      if (stream === this) hear(type, data);
    }
    return inherited.emit.apply(this, arguments);
  }
  Object.defineProperty(Readable.prototype, "emit", { value: emit, writable: true, configurable: true });
  if (process.execArgv.includes("--test")) start();
}

if (!process.env.NODE_TEST_CONTEXT) {
  if (process.execArgv.includes("--test") || /test|spec/.test(path.relative(".", process.argv[1] || "."))) listen();
} else if (wanted(process.argv[1])) withdraw();
else process.exit(0);
