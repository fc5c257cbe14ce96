"""Runs that wait for a slot, a clone or another machine can be stopped, and do not wait for each other."""

import socket
import threading

import pytest
from support.fleet import api, started
from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT
from support.verdicts import call

from signoff.errors import SignoffError
from signoff.worker.depot import Depot, Door
from signoff.worker.offers import Wish


def test_run_stops_during_a_clone_that_hangs_and_so_does_one_that_queues_behind_it(fleet):
    fleet.serve()
    fleet.worker("gpu", [FIX]).start("--slots", "1").connected()
    with socket.create_server(("127.0.0.1", 0)) as mute:
        mute.settimeout(100)
        options = ("--repo", f"http://127.0.0.1:{mute.getsockname()[1]}/shop.git", "--on", "gpu", "--detach")
        cloning = fleet.hub.json("run", "Fix it", *options)["id"]
        with mute.accept()[0]:
            queued = fleet.hub.json("run", "Fix it", *options)["id"]
            stopped = [fleet.hub.json("stop", name) for name in (queued, cloning)]

    assert [run["status"] for run in stopped] == ["stopped"] * 2
    assert "Waiting for a machine" in str(fleet.hub.events(queued, "notice"))


def test_lead_that_waits_lends_its_slot_to_a_teammate(fleet):
    fleet.serve()
    lead = [call("spawn_teammate", name="one", task="Be a scout"), call("quorum_wait"), {"wait": "scouted"}, FIX]
    gpu = fleet.worker("gpu", lead, [], when={"Be a scout": [[{"sh": "cat state"}, {"say": "state:1 is broken"}]]})
    gpu.start("--slots", "1").connected()

    name = fleet.hub.json("run", "Fix it", "--team", "--on", "gpu", "--detach", cwd=fleet.hub.repo(QUICK_PROJECT))["id"]
    eventually(lambda: gpu.agent.saw("sh"), 120)
    gpu.machine.release("scouted")

    assert fleet.hub.json("watch", name)["status"] == "done"


def test_wish_that_is_not_granted_yet_ends_with_its_job():
    class Unanswered(Depot):
        def _call(self, *args):
            assert not self.give_up.is_set(), "it asks again"
            self.give_up.set()

    with pytest.raises(SignoffError):
        Unanswered(Door(), "ticket", threading.Event()).wish(Wish((), ()))


def test_killed_hub_comes_back_on_the_port_that_it_had_picked(fleet):
    hub = fleet.serve()
    (gpu,) = started(fleet.worker("gpu"))
    api(fleet.hub, "/api/fleet", {"everywhere": False, "env": {}})  # By its answer, the watchdog is there.

    hub.kill()

    gpu.connected(2)
