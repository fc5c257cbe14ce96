// The probe in Jest.
const { followReport, option, request, stem } = require("./record.cjs");

const theirs = option("--outputFile");
const report = theirs || `${stem}.report`;
const options = [...(process.argv.includes("--json") ? [] : ["--json"]), ...(theirs ? [] : [`--outputFile=${report}`])];
const patterns = () => request.only.map((file) => `${file.replace(/[^\w/]/g, "\\$&")}$`);
followReport("jest", report, [...options, "--testLocationInResults"], patterns);
