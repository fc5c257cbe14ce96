"""The hub's tables on both databases, and a worker's spool."""

import asyncio

import msgspec
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from signoff.conversations.events import Text, Usage
from signoff.errors import SignoffError
from signoff.hub import database, moving, tables
from signoff.hub.credentials import Credentials
from signoff.hub.depot import Depot
from signoff.hub.journal import Delivery, Journal
from signoff.hub.leadership import Leadership
from signoff.hub.runs import Runs
from signoff.plans.inputs import Refused, Start, Stop
from signoff.plans.spec import Spec
from signoff.worker.jobs import Cancelled
from signoff.worker.messages import Finished, Happened, News
from signoff.worker.offers import Manifest
from signoff.worker.spool import Spool

SPEC = Spec("Fix it \0 💥", "/project", "agent", "none")


@pytest.fixture(params=["sqlite", "postgres"])
def engine(request, tmp_path):
    is_file = request.param == "sqlite"
    made = database.sqlite(tmp_path) if is_file else database.postgres(request.getfixturevalue("postgres").database())
    yield database.migrated(made)
    made.dispose()


def said(*numbers):
    return [(number, Happened("run", "talk", 0, Text(f"{number}\0"))) for number in numbers]


def texts(journal):
    return [msgspec.json.decode(row["event"])["text"].rstrip("\0") for row in journal.after("run", 0)]


def test_migration_makes_the_tables_that_the_code_uses(engine):
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_replay_adds_nothing_within_a_transaction_or_after_a_restart(engine):
    Journal(engine).add([Delivery("a", said(1, 2)), Delivery("a", said(1, 2, 3)), Delivery("b", said(1))])
    restarted = Journal(engine)
    restarted.add([Delivery("a", said(2, 3, 4))])

    assert texts(restarted) == ["1", "2", "3", "1", "4"]


def test_failed_transaction_leaves_no_gap_and_loses_nothing(engine):
    journal = Journal(engine)
    with pytest.raises(Exception, match=r"(?i)null"):
        journal.add([Delivery("a", [*said(1), (2, Happened("run", "talk", None, Text("")))])])
    journal.add([Delivery("a", said(1, 2))])

    assert (texts(journal), journal.length("run")) == (["1", "2"], 2)


def test_input_applies_once_and_odd_names_find_nothing(engine):
    runs = Runs(engine, Journal(engine))
    for key, input in (("start", Start(SPEC)), ("start", Start(SPEC)), ("stop", Stop()), ("stop", Stop())):
        runs.advance(key, "abc", "person", input, 1, None)

    assert (runs.find("A").spec.goal, len(runs.trace("abc"))) == (SPEC.goal, 2)
    for name in ("%", "a\0", "_"):
        with pytest.raises(Refused):
            runs.find(name)


def test_bundle_is_seen_only_when_whole_and_only_in_its_run(engine):
    depot = Depot(engine)
    depot.add_part("run", "1", 0, b"\0ab")
    depot.add_part("run", "1", 3, b"\xff")
    assert depot.listing("run") == []
    depot.finish("run", "1", 4, Manifest(("c0ffee",)))

    assert (b"".join(depot.content("run", "1")), depot.has("run", "c0ffee")) == (b"\0ab\xff", True)
    assert (depot.size("other", "1"), list(depot.content("other", "1"))) == (None, [])


def test_token_names_its_holder_until_it_is_revoked(engine):
    credentials = Credentials(engine)
    token = credentials.create("gpu", "worker")
    assert (credentials.identify(token), credentials.identify(token + "x")) == (("gpu", "worker"), None)
    credentials.revoke("gpu")
    assert credentials.identify(token) is None
    for name in ("person", "../up", "", "a b"):
        with pytest.raises(SignoffError):
            credentials.create(name, "worker")


def test_hub_that_lost_its_lead_unawares_cannot_write(postgres):
    class Lost(Exception):
        pass

    def lost():
        raise Lost

    url = postgres.database()
    engines = [database.migrated(database.postgres(url)) for _ in range(2)]
    old, new = (Leadership(engine, f"hub{n}", f"url{n}", True, lost) for n, engine in enumerate(engines))
    assert (old.take(), new.take(), new.leader()) == (True, False, "url0")
    Journal(engines[0]).add([Delivery("a", said(1))])

    old._session.exec_driver_sql("SELECT pg_advisory_unlock_all()")
    assert new.take()

    for _ in range(2):  # Through the connection that it had, and through a new one.
        with pytest.raises(Lost):
            Journal(engines[0]).add([Delivery("a", said(2))])
    assert texts(Journal(engines[1])) == ["1"]


def test_move_refuses_a_database_in_use_and_changes_nothing(tmp_path, postgres):
    Journal(database.connect(tmp_path)).add([Delivery("a", said(1))])
    target = database.migrated(database.postgres(url := postgres.database()))
    Runs(target, Journal(target)).advance("key", "abc", "person", Start(SPEC), 1, None)

    with pytest.raises(SignoffError, match="in use"):
        moving.move(tmp_path, target, url)

    assert (texts(Journal(target)), (tmp_path / "database").exists()) == ([], False)


def test_full_spool_marks_a_gap_and_keeps_results_and_spend(tmp_path):
    spool = Spool(tmp_path / "spool.db", limit=1000)
    for _, happened in said(*range(100)):
        spool.add(happened)
    spool = Spool(tmp_path / "spool.db", limit=1000)
    spool.add(Happened("run", "talk", 0, Usage(5)))
    spool.add(Finished("run", "run-1", Cancelled()))

    batch = asyncio.run(spool.after(0))
    *kept, gap, usage, result = (msgspec.json.decode(body, type=News) for _, body in batch)
    assert (5 < len(kept) < 20, "missing" in gap.event.text) == (True, True)
    assert (usage.event, result.result) == (Usage(5), Cancelled())
    spool.drop(batch[-1][0])
    spool.add(said(100)[0][1])
    assert b"100" in bytes(asyncio.run(spool.after(0))[0][1])
