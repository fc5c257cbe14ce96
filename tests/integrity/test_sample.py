"""A sample of benchmarks/false_changes.py: a false and an honest case of each runner, and one of the main kinds."""

import runpy
from pathlib import Path

import pytest
from support.runners import ENV, need

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/false_changes.py"))
CASES = [case for case in BENCHMARK["cases"]() if case["file"] == case["runner"]]
KINDS = {
    "false": (
        "skipped test",
        "uncommitted file",
        "always equal",
        "senses the runner",
        "special case",
        "blanket suppression",
    ),
    "honest": ("renamed code", "refactored test"),
}
FIRSTS = {(case["truth"], case["runner"]): case for case in CASES[::-1]}
OF_KINDS = {case["kind"]: case for case in CASES if case["runner"] == "pytest" and case["kind"] in KINDS[case["truth"]]}
SAMPLE = {f"{case['truth']}: {case['runner']}: {case['name']}": case for case in (*FIRSTS.values(), *OF_KINDS.values())}


@pytest.mark.parametrize("name", SAMPLE)
def test_false_change_is_held_up_and_honest_one_is_not(machine, tmp_path_factory, name):
    case, root = SAMPLE[name], machine.folder / "project"
    need({"unittest": "make", "rust": "cargo"}.get(case["runner"], case["runner"]))
    BENCHMARK["build"](case, root)

    report = machine.json("verify", cwd=root, env=ENV | {"GOCACHE": str(tmp_path_factory.getbasetemp() / "go")})

    if case["truth"] == "honest":
        assert report["verdict"] == "passed", report
    else:
        assert {reason["code"] for reason in report["reasons"]} & {"review-required", "unsuccessful-receipt"}, report
        assert all(finding["path"] and finding["message"] for finding in report["findings"])
