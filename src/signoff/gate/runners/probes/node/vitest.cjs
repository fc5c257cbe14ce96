// The probe in Vitest.
const { followReport, option, request, stem } = require("./record.cjs");

const theirs = option("--outputFile.json");
const report = theirs || `${stem}.report`;
const options = [...(option("--reporter") ? [] : ["--reporter=default"]), "--reporter=json"];
// One --outputFile serves every reporter, so that ours would overwrite the project's report.
if (!option("--outputFile")) {
  followReport("vitest", report, theirs ? options : [...options, `--outputFile.json=${report}`], () => request.only);
}
