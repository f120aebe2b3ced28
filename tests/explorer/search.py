"""The breadth-first search. It meets each state by a shortest run, so the first failure has a shortest trace."""

from collections import defaultdict
from typing import NamedTuple, get_args

from attrs import define, field

import goalkit.core
from goalkit.core.events import Event
from goalkit.core.hot import evolve
from goalkit.core.proposal import citation_of
from goalkit.core.refusal import Refusal
from goalkit.core.state import Blocked
from goalkit.core.transition import LookUp
from tests.explorer import liveness
from tests.explorer.canonical import key_of
from tests.explorer.checks import Subject, Violation, checks_in
from tests.explorer.safety import approvals, budgets, catalog, proposals, storage, turns, verdicts
from tests.explorer.scopes import PLAIN_RUN, Scope
from tests.explorer.world import BOUNDARIES, Edge, World

CHECKS = tuple(
    check
    for module in (verdicts, proposals, approvals, turns, catalog, budgets, storage, liveness)
    for check in checks_in(module)
)


class Arc(NamedTuple):
    """A move between two states, by their numbers. `kind` is the type of its event."""

    source: int
    move: str
    kind: type
    target: int


@define
class Graph:
    """What a search found. `outcomes` maps each phase and event that met to the phases that followed, by type."""

    scope: Scope
    worlds: list[World] = field(factory=list)
    arrivals: list[Arc | None] = field(factory=list)
    arcs: list[Arc] = field(factory=list)
    transitions: int = 0
    refusals: int = 0
    outcomes: dict = field(factory=lambda: defaultdict(set))
    causes: set = field(factory=set)
    codes: set = field(factory=set)

    def trace(self, node):
        moves = []
        while arc := self.arrivals[node]:
            moves.append(arc.move)
            node = arc.source
        return moves[::-1]


def explore(scope, *, step=goalkit.core.step, checks=CHECKS, key_of=key_of, compare_every=8, most_states=20_000):
    """The scope's graph, or a `Violation`. One in `compare_every` states is compared with a world merged into it."""
    return _Search(scope, step, checks, key_of).run(compare_every, most_states)


class _Search:
    def __init__(self, scope, step, checks, key_of):
        self.graph, self.scope, self.moves, self.step, self.key_of = Graph(scope), scope, scope.moves, step, key_of
        self.nodes, self.merged = {}, {}
        self.checks = {
            (subject, kind): [check for check in checks if check.subject is subject and issubclass(kind, check.on)]
            for subject in (Subject.ANSWER, Subject.TRANSITION)
            for kind in get_args(Event)
        }
        self.state_checks = [check for check in checks if check.subject is Subject.STATE]
        self.graph_checks = [check for check in checks if check.subject is Subject.GRAPH]

    def run(self, compare_every, most_states):
        graph = self.graph
        self._arrive(World(self.scope.limits), None, None, None)
        for node, world in enumerate(graph.worlds):  # the list is also the queue
            if node == most_states:
                raise Violation("the_state_is_bounded", graph.trace(node), f"There are over {node:,} states.")
            for name in self._names_in(world):
                kind, edges, after = self._play(world, name, node)
                for edge in edges:
                    self._inspect(edge, node, name)
                if after.detours > (self.scope.detours or 0):
                    continue
                # Past the bounds a turn can still end, so that the bounds never pass for a stop.
                if after is not world and (issubclass(kind, BOUNDARIES) or self.scope.holds(after)):
                    self._arrive(after, node, name, kind)
        for check in self.graph_checks if self.scope.detours is None else ():
            check.holds(graph)
        for node in sorted(self.merged)[::compare_every]:
            self._compare(node, *self.merged[node])
        return graph

    def _names_in(self, world):
        """It takes all the detours to be blocked, so there every move is still tried, though not followed."""
        is_at_the_bound = world.detours == self.scope.detours and not isinstance(world.phase, Blocked)
        return PLAIN_RUN if is_at_the_bound else self.moves

    def _play(self, world, name, node):
        """The type of the move's event, the calls of `step` that it takes, and the world that it leaves."""
        kind, edges, after = self._step(world, name, node)
        if self.scope.detours is not None and after is not world and name not in PLAIN_RUN:
            after = evolve(after, detours=after.detours + 1)
        return kind, edges, after

    def _step(self, world, name, node):
        event, edges = self.moves[name](world), []
        if isinstance(event, World):
            return World, edges, event
        while True:
            try:
                result = self.step(world.state, event, world.limits)
            except Exception as error:
                raise Violation("step_never_raises", [*self.graph.trace(node), name], repr(error)) from error
            refused = isinstance(result, Refusal)
            edges.append(Edge(world, event, result, world if refused else world.after(event, result)))
            if refused or not isinstance(result.effect, LookUp):
                return type(event), edges, edges[-1].after
            event = evolve(event, citations=tuple(citation_of(world.records[n - 1]) for n in result.effect.numbers))

    def _inspect(self, edge, node, name):
        graph, kind = self.graph, type(edge.event)
        checks, outcomes = self.checks[Subject.ANSWER, kind], graph.outcomes[type(edge.before.phase), kind]
        if isinstance(edge.result, Refusal):
            graph.refusals += 1
            graph.codes.add(edge.result.code)
        else:
            graph.transitions += 1
            graph.causes.update([note.cause for note in edge.result.notes])
            outcomes.add(type(edge.after.phase))
            checks = checks + self.checks[Subject.TRANSITION, kind]
        for check in checks:
            if not check.holds(edge):
                detail = f"state:  {edge.before.state}\nevent:  {edge.event}\nanswer: {edge.result}"
                raise Violation(check.holds.__name__, [*graph.trace(node), name], detail)

    def _arrive(self, world, source, name, kind):
        graph = self.graph
        node = self.nodes.setdefault(self.key_of(world, self.scope), len(graph.worlds))
        arc = name and Arc(source, name, kind, node)
        if arc:
            graph.arcs.append(arc)
        if node < len(graph.worlds):
            self.merged[node] = world, arc
            return
        graph.worlds.append(world)
        graph.arrivals.append(arc)
        for check in self.state_checks:
            if not check.holds(world, self.step):
                raise Violation(check.holds.__name__, graph.trace(node), f"state: {world.state}")

    def _compare(self, node, twin, arc):
        """The last world merged into a state is the farthest from its first. Each move must do the same to both."""
        for name in self._names_in(twin):
            first, last = (self._outcome(world, name, node) for world in (self.graph.worlds[node], twin))
            if first != last:
                other = ", ".join([*self.graph.trace(arc.source), arc.move])
                detail = f"That gives {first}\nbut after {other}, the last move gives {last}"
                raise Violation("merged_states_behave_alike", [*self.graph.trace(node), name], detail)

    def _outcome(self, world, name, node):
        _, edges, after = self._play(world, name, node)
        result = edges[-1].result if edges else None
        said = result and (result.code if isinstance(result, Refusal) else [note.cause for note in result.notes])
        return said, self.key_of(after, self.scope)
