// Node loads this before every program of a check. It attaches a probe to a test runner, and otherwise does nothing.
const program = process.argv[1] || "";
const RUNNERS = [
  ["./vitest.cjs", /\/(\.bin\/vitest|vitest\/(vitest\.mjs|dist\/cli(-wrapper)?\.js))$/.test(program)],
  ["./jest.cjs", /\/(\.bin\/jest|jest(-cli)?\/bin\/jest(\.js)?)$/.test(program)],
  ["./node_test.cjs", process.execArgv.includes("--test") || !program.includes("/node_modules/")],
];
const probe = RUNNERS.find(([, matches]) => matches);
if (probe && process.env.SIGNOFF_RESULTS && require("worker_threads").isMainThread) require(probe[0]);
