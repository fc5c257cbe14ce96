"""The hub's state, for Prometheus."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from signoff.hub.core import Hub

MEDIA_TYPE = CONTENT_TYPE_PLAIN_0_0_4


class _State:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    def collect(self) -> Iterator[Metric]:
        hub, machines = self._hub, self._hub.fleet.machines().values()
        presences = Counter({"connected": 0, "away": 0, "gone": 0})
        presences.update(machine.presence for machine in machines)
        slots = {machine.name: machine.offer.slots for machine in machines if machine.offer.slots}
        yield _gauges("signoff_workers", "Machines that the hub knows.", "presence", presences)
        yield _gauges("signoff_assignments", "Jobs with no result yet.", "worker", {m.name: m.load for m in machines})
        yield _gauges("signoff_slots", "Jobs that a worker takes at once.", "worker", slots)
        yield GaugeMetricFamily("signoff_runs", "Stored runs.", hub.runs.count())
        yield GaugeMetricFamily("signoff_runs_active", "Runs that have not settled.", len(hub.busy))
        yield GaugeMetricFamily("signoff_runs_waiting", "Runs that wait for a machine.", len(hub.dispatch.waiting))
        asking = sum(len(run.requests) for run in hub.busy.values())
        yield GaugeMetricFamily("signoff_permission_requests", "Requests that wait for a person.", asking)
        yield CounterMetricFamily("signoff_events", "Events stored.", hub.journal.added)
        yield CounterMetricFamily("signoff_transitions", "Inputs applied to runs.", hub.transitions)
        yield from REGISTRY.collect()


def text(hub: Hub) -> bytes:
    return generate_latest(_State(hub))


def _gauges(name: str, help: str, label: str, values: Mapping[str, int]) -> Metric:
    family = GaugeMetricFamily(name, help, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
