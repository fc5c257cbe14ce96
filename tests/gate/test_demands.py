"""A change cannot weaken its own gate."""

import pytest

from signoff.errors import SignoffError

CHECK = '[checks.code]\ncommand = "grep -q good code"\n'
MAKEFILE = "CHECK = grep -q good\n\ntest: inner\n\t@true\n\ninner:\n\t$(CHECK) code\n"
SCRIPTS = {"test": "npm run inner -- code", "inner": "grep -q good"}


def found(report):
    return [(finding.code, finding.path) for finding in report.findings]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("signoff.toml", CHECK, '[checks.code]\ncommand = "true"\n'),
        ("signoff.toml", CHECK, CHECK + "enabled = false\n"),
        ("signoff.toml", CHECK, CHECK + "automatic = false\n"),
        ("signoff.toml", CHECK, CHECK + 'purpose = "build"\n'),
        ("signoff.toml", CHECK, 'known_failures = ["code"]\n' + CHECK),
        ("signoff.toml", CHECK, None),
        ("Makefile", MAKEFILE, MAKEFILE.replace("grep -q good", "echo")),
        ("Makefile", MAKEFILE, MAKEFILE.replace("test: inner", "test:")),
        ("Makefile", MAKEFILE, MAKEFILE + ".IGNORE:\n"),
        ("Makefile", MAKEFILE, None),
        ("package.json", {"scripts": SCRIPTS}, {"scripts": SCRIPTS | {"inner": "echo"}}),
        ("package.json", {"scripts": SCRIPTS}, {"scripts": {}}),
    ],
)
def test_base_version_of_a_weakened_check_runs_and_the_change_is_a_finding(project, path, old, new):
    repo = project({path: old, "code": "good"})
    repo.write({path: new, "code": "evil"})
    report = repo.verify()
    assert (report.verdict, found(report)[0][1]) == ("failed", path)
    repo.write({"code": "good"})
    report = repo.verify()
    assert (report.verdict, [reason.code for reason in report.reasons]) == ("pending", ["review-required"])
    assert repo.judge().findings == report.findings


def test_script_that_a_check_of_another_file_calls_is_held_to_the_base_too(project):
    files = {"Makefile": "test:\n\tnpm run test:e2e\n", "package.json": {"scripts": {"test:e2e": "grep -q good code"}}}
    repo = project(files)
    repo.write({"package.json": {"scripts": {"test:e2e": "true"}}, "code": "evil"})
    report = repo.verify()
    assert (report.failures, found(report)) == (("package:test:e2e",), [("check-changed", "package.json")])


def test_check_that_runs_only_when_named_or_awaited_is_held_to_the_base_too(project):
    manual, user = CHECK + "automatic = false\n", '[checks.user]\ncommand = "true"\n'
    repo = project({"signoff.toml": manual + user, "code": "evil"})
    repo.write({"signoff.toml": manual.replace("good", "evil") + user})
    assert (repo.verify().verdict, repo.verify(checks=("code",)).failures) == ("passed", ("code",))
    repo.commit({"signoff.toml": manual + user + 'depends = ["code"]'})
    for weaker in (manual.replace("good", "evil") + user + 'depends = ["code"]', manual + user):
        repo.write({"signoff.toml": weaker})
        assert repo.verify().failures == ("code",)


def test_accepting_a_finding_makes_that_version_the_demanded_one_and_no_other(project):
    repo = project({"signoff.toml": CHECK, "code": "good"})
    repo.write({"signoff.toml": CHECK.replace("good", "better"), "code": "better"})
    accepted = tuple(finding.id for finding in repo.verify().findings)
    assert repo.verify(accepted=accepted).verdict == "passed"
    repo.write({"signoff.toml": CHECK.replace("good", "e")})
    assert repo.verify(accepted=accepted).verdict == "failed"


def test_added_check_runs_too_and_is_no_finding(project):
    repo = project({"Makefile": MAKEFILE, "code": "good"})
    repo.write({"signoff.toml": '[checks.new]\ncommand = "false"\n[checks."make:test"]\ntimeout = 5\n'})
    report = repo.verify()
    assert ({c.id: c.status for c in report.checks}, found(report)) == ({"make:test": "passed", "new": "failed"}, [])


def test_new_wrapper_does_not_stand_in_for_the_suite_of_the_base(project):
    repo = project({"test_a.py": ""})
    repo.write({"Makefile": "test:\n\tpytest -k nothing\n"})
    assert repo.required() == {"python:pytest", "make:test"}


def test_edits_beside_a_check_are_no_findings(project):
    repo = project({"Makefile": MAKEFILE, "package.json": {"scripts": SCRIPTS | {"dev": "vite"}}})
    repo.write({"Makefile": f"# Notes\nOTHER = 1\n{MAKEFILE}\ndocs:\n\tmkdocs\n", "pnpm-lock.yaml": ""})
    repo.write({"package.json": {"version": "2", "scripts": SCRIPTS | {"dev": "next dev"}}})
    assert repo.listing().findings == ()


def test_committed_command_change_is_stale_with_its_own_reason(project):
    repo = project({"signoff.toml": CHECK, "code": "good"})
    repo.verify(), repo.commit({"signoff.toml": CHECK.replace("-q", "-c")})
    assert [reason.code for reason in repo.judge().reasons] == ["manifest-changed"]


def test_deleted_workspace_is_a_finding_and_its_users_are_checked(monorepo):
    repo = monorepo(old=[], app=["old"], alone=[])
    repo.git("rm", "-rq", "packages/old")
    repo.write({"signoff.toml": (repo.root / "signoff.toml").read_text().split("\n", 2)[2]})
    listing = repo.listing()
    assert found(listing) == [("check-removed", "signoff.toml")]
    assert "package@app:test" in listing.required and "package@old:test" not in listing.required


def test_settings_that_are_broken_are_an_error_and_can_be_mended(project):
    repo = project({"signoff.toml": CHECK + "timeot = 5\n", "code": "good"})
    with pytest.raises(SignoffError, match=r"signoff\.toml.*`timeot`"):
        repo.verify()
    repo.write({"signoff.toml": CHECK})
    assert repo.verify().verdict == "passed"


@pytest.mark.parametrize(
    ("old", "new", "held"),
    [
        ("pytest tests", "pytest -v --tb=short tests", False),
        ("jest", "jest --ci", False),
        ("jest --ci", "jest", True),
        ("jest", "jest -v", True),
        ("pytest", "pytest -v -k easy", True),
        ("pytest | grep passed", "pytest | grep -v passed", True),
    ],
)
def test_option_that_asks_no_less_of_a_runner_is_no_finding(project, old, new, held):
    repo = project({"package.json": {"scripts": {"test": old}}})
    repo.write({"package.json": {"scripts": {"test": new}}})
    assert found(repo.judge()) == [("check-changed", "package.json")] * held
