"""Each machine cleans its own home, and a run goes on from what the others have."""

from support.fleet import started
from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT


def test_worker_keeps_a_paused_runs_store_and_gives_up_all_of_one_that_is_done(fleet):
    fleet.hub.configure("run", attempts=1)
    fleet.serve()
    (gpu,) = started(fleet.worker("gpu", [{"write": {"half": "done"}}], [FIX], [{"write": {"more": ""}}]))
    repo, theirs = fleet.hub.repo(QUICK_PROJECT), gpu.machine.state / "workers/gpu"

    def clean():
        return {entry["kind"] for entry in gpu.machine.json("clean", "--days", "0", "--caches")["freed"]} - {"leftover"}

    assert fleet.hub.json("run", "Fix it", "--on", "gpu", cwd=repo)["status"] == "paused"
    assert (clean(), list(gpu.root.rglob("half"))) == ({"copies", "run logs", "cache"}, [])
    run = fleet.hub.json("resume", cwd=repo)
    eventually((theirs / "runs" / run["id"] / "rest.json").exists)
    assert clean() >= {"run", "mirror"}

    followed = fleet.hub.json("say", run["id"], "Add more")
    assert (followed["branch"], repo.files(run["branch"]) >= {"half", "more"}) == (run["branch"], True), followed
