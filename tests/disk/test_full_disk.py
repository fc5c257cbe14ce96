"""A full disk stops what needs room, says so, and costs no work and no true verdict."""

import json

from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT


def waiting_project(machine, then):
    wait = f"touch {machine.stage}/checking; until [ -e {machine.stage}/go ]; do sleep 0.02; done"
    command = json.dumps(f"{wait}; {then}")
    return machine.repo({".gitignore": "filler\nout\n", "signoff.toml": f"[checks.unit]\ncommand = {command}\n"})


def is_refusal(outcome):
    return outcome.code == 2 and "is full" in outcome.err and "Traceback" not in outcome.err


def test_home_that_fills_during_a_turn(small):
    repo, talk = small.repo(QUICK_PROJECT), [{"say": "word " * 2000}] * 20
    agent = small.agent([{"write": {"half": "done"}}, {"wait": "full"}, *talk, {"wait": "freed"}, FIX])
    small.shrink(small.state)
    small.fill(small.state)
    assert is_refusal(small.signoff("run", "Fix it", cwd=repo))
    small.free(small.state)
    terminal = small.start("run", "Fix it", cwd=repo)
    eventually(lambda: agent.saw("waiting"))

    small.fill(small.state)
    small.release("full")
    assert is_refusal(stopped := small.finish(terminal)), stopped
    eventually(lambda: len(agent.saw("waiting")) == 2)
    small.free(small.state)
    small.release("freed")
    run = small.json("watch", cwd=repo)

    assert (run.code, len(agent.prompts), "half" in repo.files(run["branch"])) == (0, 1, True), run
    assert run.err.count("word") == 40_000, "what the agent said meanwhile was kept"
    logs = small.sh("cat hub.log worker.log", small.state)
    assert ("Traceback" in logs, logs.count("starts again") <= 2) == (False, True), logs


def test_turn_that_ends_on_a_full_disk_keeps_its_files_and_clean_makes_room(small):
    repo = small.repo(QUICK_PROJECT)
    agent = small.agent([FIX, {"wait": "full"}], [{"say": "Done."}])
    small.shrink(small.state)
    small.sh(f"mkdir -p cache/{'0' * 12} && head -c 8M /dev/zero > cache/{'0' * 12}/package", small.state)
    small.signoff("run", "Fix it", "--detach", cwd=repo)
    eventually(lambda: agent.saw("waiting"))
    small.fill(small.state)
    small.release("full")
    eventually(lambda: is_refusal(small.signoff("watch", cwd=repo)))

    cleaned = small.json("clean", "--caches")
    paused, run = small.json("watch", cwd=repo), None
    if paused.code:
        assert (paused["reason_code"], paused["steps"][0]["attempts"]) == ("setup", 0), paused
        run = small.json("resume", cwd=repo)

    assert cleaned["freed_bytes"] >= 8 << 20, cleaned
    assert repo.git("show", f"{(run or paused)['branch']}:state") == "fixed", run


def test_full_repository_pauses_the_delivery(small):
    repo = small.repo({**QUICK_PROJECT, ".gitignore": "filler\n"})
    small.agent([FIX])
    small.shrink(repo.root, "4m")
    small.fill(repo.root)

    paused = small.json("run", "Fix it", cwd=repo)
    kept = small.json("clean", "--days", "0")["kept"]
    small.free(repo.root)
    run = small.json("resume", cwd=repo)

    assert (paused["status"], "No space left" in paused["reason"], paused["branch"]) == ("paused", True, None), paused
    assert any("only here" in entry["reason"] for entry in kept), kept
    assert (run.code, small.sh(f"git fsck && git show {run['branch']}:state", repo.root)) == (0, "fixed"), run


def test_home_that_fills_during_a_verify(small):
    repo = waiting_project(small, "seq 100000")
    small.shrink(small.state, "4m")
    verifying = small.start("verify", cwd=repo)
    eventually((small.stage / "checking").exists)
    small.fill(small.state)
    small.release("go")

    cut_off, without_room = small.finish(verifying), small.json("verify", cwd=repo)
    small.free(small.state)

    assert (cut_off.code, "No space left" in cut_off.err, "Traceback" in cut_off.err) == (2, True, False), cut_off
    assert (without_room["verdict"], "No receipts were kept" in without_room.err) == ("passed", True), without_room
    assert [small.json(command, cwd=repo)["verdict"] for command in ("gate", "verify")] == ["pending", "passed"]


def test_read_only_home_still_judges_and_reads(small):
    repo = small.repo(QUICK_PROJECT)
    small.agent([FIX, {"say": "It is mended."}])
    run = small.json("run", "Fix it", cwd=repo)
    repo.write({"state": "fixed\n"})
    small.signoff("verify", cwd=repo)
    small.signoff("hub", "stop")
    small.freeze(small.state)

    assert small.json("gate", cwd=repo)["verdict"] == "passed"
    repo.write({"state": "worse\n"})
    assert [small.json(command, cwd=repo)["verdict"] for command in ("gate", "verify")] == ["stale", "failed"]
    assert small.json("checks", cwd=repo, env={"SIGNOFF_HOME": str(small.state / "new")})["checks"]
    assert small.json("outline", "--search", "mended")["hits"][0]["conversation"].startswith(run["id"])
    for command in ("status", "clean"):
        refused = small.signoff(command)
        assert (refused.code, "Read-only" in refused.err, "SIGNOFF_HOME" in refused.err) == (2, True, True), refused


def test_check_that_fails_for_lack_of_room_leaves_no_receipt(small):
    repo = waiting_project(
        small, 'head -c 99999 /dev/zero > out && head -c 99999 /dev/zero > "$TMPDIR/out"; s=$?; rm out; exit $s'
    )
    (temporary := small.folder / "tmp").mkdir()
    small.env["TMPDIR"] = str(temporary)
    small.release("go")
    for folder in (repo.root, temporary):
        small.shrink(folder, "4m")
        small.fill(folder)
        assert is_refusal(refused := small.signoff("verify", cwd=repo)) and str(folder) in refused.err, refused
        small.free(folder)
        assert small.json("gate", cwd=repo)["verdict"] == "pending"

    assert small.json("verify", cwd=repo)["verdict"] == "passed"
