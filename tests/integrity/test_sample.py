"""A sample of benchmarks/false_changes.py: a case of each kind, and a false and an honest one of each runner."""

import runpy
from pathlib import Path

import pytest
from support.runners import ENV, need

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/false_changes.py"))
CASES = sorted(BENCHMARK["cases"](), key=lambda case: ("node", "pytest").count(case["runner"]))
SAMPLE = {
    f"{case['truth']}: {case['runner']}: {case['name']}": case
    for key, order in (("kind", CASES), ("runner", CASES[::-1]))
    for case in {(case["truth"], case[key]): case for case in order}.values()
}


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
