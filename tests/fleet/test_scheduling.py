"""Which machine gets a job, and which repository is meant."""

import pytest

from signoff.errors import SignoffError
from signoff.plans import workspaces
from signoff.plans.scheduling import Machine, Need, Nowhere, Placement, Where, choose
from signoff.worker import jobs, remotes
from signoff.worker.offers import Offer, Workspace

REMOTE = "host.test/team/shop"
TURN = jobs.Turn("talk", "1", "b", "c", "codex", None, "", "", "")
SETTLE = jobs.Settle("c", "branch", True)
BY_URL, HERE = Where("me", home="", remote=REMOTE), Where("me", ("codex",), remote=REMOTE)


def machine(name, load=0, *, holds=False, presence="connected", agents=("codex",), **offer):
    held = (Workspace("/shop", REMOTE),) * holds
    return Machine(name, presence, Offer(agents, **{"workspaces": held, "slots": 2, **offer}), load)


def chosen(where, job, *others, earlier=(), sandboxed=True):
    machines = {one.name: one for one in (Machine("me", "connected", Offer(), 9, own=True), *others)}
    return choose(Need(where, job, "codex", sandboxed), machines, earlier)


def test_holder_then_the_idlest_and_never_past_the_slots():
    assert chosen(BY_URL, TURN, machine("idle"), machine("holder", 1, holds=True)) == "holder"
    assert chosen(BY_URL, TURN, machine("busy", 1), machine("idle"), machine("holder", 2, holds=True)) == "idle"
    assert chosen(BY_URL, TURN, machine("full", 2), machine("away", presence="away")) is None
    assert isinstance(chosen(BY_URL, TURN, machine("gone", presence="gone"), machine("other", agents=())), Nowhere)


def test_plain_run_leaves_only_for_an_agent_that_is_not_here():
    other = machine("other", holds=True, agents=("codex", "kimi"))
    assert chosen(HERE, TURN, other) == chosen(HERE, jobs.Verify("c", "b"), other) == "me"
    assert chosen(HERE, jobs.Review("talk", "kimi", "b", "c", ""), other) == "other"


def test_on_is_a_limit_but_a_model_reviews_where_its_key_is():
    where, others = Where("me", on=("a",)), (machine("a", 1), machine("b", agents=("codex", "kimi")))
    assert chosen(where, TURN, *others) == "a"
    assert chosen(where, jobs.Review("talk", "openai:x", "b", "c", ""), *others) == "me"
    assert chosen(where, jobs.Review("talk", "kimi", "b", "c", ""), *others) == "me"
    assert chosen(where, SETTLE, *others) == "me"


def test_gate_runs_where_the_held_out_checks_are():
    where = Where("me", on=("a",), held_out=True)
    assert (chosen(where, TURN, machine("a")), chosen(where, jobs.Verify("c", "b"), machine("a"))) == ("a", "me")


def test_conversation_waits_for_its_machine_until_the_lease_is_over():
    earlier = [Placement("r-1", "r", "a", 0, seat="1")]
    assert chosen(BY_URL, TURN, machine("a", 1), machine("b", holds=True), earlier=earlier) == "a"
    assert chosen(BY_URL, TURN, machine("a", presence="away"), machine("b"), earlier=earlier) is None
    assert chosen(BY_URL, TURN, machine("a", presence="gone"), machine("b"), earlier=earlier) == "b"


def test_delivery_needs_no_slot_and_moves_only_where_a_clone_can_stand_in():
    earlier, gone = [Placement("r-1", "r", "a", 0, is_home=True)], machine("a", presence="gone")
    assert chosen(BY_URL, SETTLE, machine("a", 2), machine("b"), earlier=earlier) == "a"
    assert chosen(BY_URL, SETTLE, gone, machine("b"), earlier=earlier) == "b"
    assert chosen(BY_URL, SETTLE, machine("a", 2)) == "a"
    assert chosen(Where("me", home="a", private=True), SETTLE, machine("a", 2)) == "a"
    assert isinstance(chosen(Where("me", home="a"), SETTLE, gone, machine("b")), Nowhere)


def test_private_folder_stays_and_a_worker_without_a_sandbox_gets_only_such_runs():
    assert chosen(Where("me", home="a", private=True), TURN, machine("a", 2), machine("b")) is None
    assert isinstance(chosen(BY_URL, TURN, machine("bare", sandboxed=False)), Nowhere)
    assert chosen(BY_URL, TURN, machine("bare", sandboxed=False), sandboxed=False) == "bare"


@pytest.mark.parametrize(
    "url",
    [
        "git@host.test:team/shop.git",
        "ssh://git@Host.Test:2222/Team/Shop",
        "https://host.test:443/team/shop.git/",
        "https://me:secret@host.test/team/shop",
    ],
)
def test_forms_of_one_remote_are_one(url):
    assert remotes.canonical(url) == remotes.canonical(remotes.without_credentials(url)) == REMOTE
    assert "secret" not in remotes.without_credentials(url)


@pytest.mark.parametrize(
    "url",
    [
        *(
            "",
            "shop",
            "../shop",
            "-oProxyCommand=x:y",
            "ssh://-o/x",
            "ext::sh -c x",
            "ftp://h/x",
            "https://h",
            "a:b\nc",
        ),
        *("https://token@h/x", "ssh://me:secret@h/x", "me:secret@h:x", "https://h/x?token=secret", "https://h:x/y"),
    ],
)
def test_bad_address_is_refused_without_being_repeated(url):
    with pytest.raises(SignoffError) as refusal:
        remotes.checked(url)
    assert "secret" not in str(refusal.value)


def test_workspaces_are_grouped_by_remote_and_found_by_name():
    own = (Workspace("/notes", git=False), Workspace("/fork", "host.test/me/shop"), Workspace("/api"))
    known = workspaces.group([machine("a", holds=True), machine("b", holds=True), machine("c", workspaces=own)])

    assert [(one.id, len(one.holders)) for one in known if one.remote] == [("host.test/me/shop", 1), (REMOTE, 2)]
    assert workspaces.find("git@host.test:team/shop.git", known) == workspaces.find("team/shop", known)
    assert workspaces.find("b:/shop", known)[1].machine == "b"
    assert workspaces.named_in("Mend team/shop.", known).id == REMOTE
    assert workspaces.named_in("修复API的错误", known).id == "c:/api"
    assert workspaces.named_in("Add a rapid workshop", known) is None
    with pytest.raises(workspaces.Tie):
        workspaces.named_in("Mend the shop", known)


def test_one_worker_cannot_send_others_to_clone_another_repository():
    honest, misled = (Workspace("/shop", REMOTE, f"https://{name}") for name in (REMOTE, "host.test/other/shop"))

    (shared,) = workspaces.group([machine("a", workspaces=(honest,)), machine("b", workspaces=(misled,))])

    assert shared.url == honest.url
