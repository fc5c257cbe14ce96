"""Where each step of a plan is drawn: in the column after the last of those that it waits for."""

from collections import Counter
from graphlib import TopologicalSorter
from typing import NamedTuple

from signoff.plans.records import Run
from signoff.plans.view import RunView, StepView

WIDTH, HEIGHT = 196, 58
_ACROSS, _DOWN = WIDTH + 36, HEIGHT + 14


class Node(NamedTuple):
    step: StepView
    phase: str
    x: int
    y: int


class Edge(NamedTuple):
    path: str
    passed: bool


class Graph(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]
    width: int
    height: int
    box: tuple[int, int] = WIDTH, HEIGHT


def lay_out(run: Run, shown: RunView) -> Graph:
    views = {step.id: step for step in (*shown.steps, *shown.final)}
    phases, needs = {step.id: step.phase for step in run.steps}, _needs(run, views)
    columns: dict[str, int] = {}
    for name in TopologicalSorter(needs).static_order():
        columns[name] = max((columns[other] + 1 for other in needs[name]), default=0)
    heights, taken, nodes = Counter(columns.values()), Counter[int](), {}
    tallest = max(heights.values(), default=0)
    for name in needs:
        column = columns[name]
        y = (2 * taken[column] + tallest - heights[column]) * _DOWN // 2
        nodes[name] = Node(views[name], phases[name], column * _ACROSS, y)
        taken[column] += 1
    edges = [_edge(nodes[other], nodes[name]) for name in needs for other in needs[name]]
    return Graph([*nodes.values()], edges, (len(heights) - 1) * _ACROSS + WIDTH, (tallest - 1) * _DOWN + HEIGHT)


def _needs(run: Run, views: dict[str, StepView]) -> dict[str, list[str]]:
    """A whole gate waits for all before it, and all after it waits for the gate."""
    needs: dict[str, list[str]] = {}
    whole: list[str] = []
    steps = [step for step in run.steps if step.id in views]
    for step in steps:
        if not step.is_whole:
            needs[step.id] = [name for name in step.spec.depends_on if name in views] or whole
        else:
            awaited = {name for names in needs.values() for name in names}
            needs[step.id], whole = [name for name in needs if name not in awaited], [step.id]
    return needs


def _edge(source: Node, target: Node) -> Edge:
    x, y, end = source.x + WIDTH, source.y + HEIGHT // 2, target.y + HEIGHT // 2
    gap = _ACROSS - WIDTH
    bend = target.x - gap // 2
    return Edge(f"M{x} {y}H{target.x - gap}C{bend} {y} {bend} {end} {target.x} {end}", source.phase == "approved")
