"""What must be able to happen, and what must happen in the end."""

from collections import defaultdict

from goalkit import Proposal
from goalkit.core import commands, endings, events, turns
from goalkit.core.proposal import ProposalStatus
from goalkit.core.state import AwaitingApproval, Blocked, InReview, Limited, Paused, Running, Stopped
from goalkit.core.transition import Transition, Verify
from tests.explorer.checks import Subject, Violation, check
from tests.explorer.moves import MOVES
from tests.explorer.world import BOUNDARIES, USERS


@check(Subject.GRAPH, endings.finish_turn)
def every_run_stops(graph):
    """With no word from the user, no cycle begins or ends a turn, and a stop is in reach of every state."""
    forward, backward = defaultdict(list), defaultdict(list)
    arcs = [arc for arc in graph.arcs if not issubclass(arc.kind, USERS)]
    for arc in arcs:
        forward[arc.source].append(arc.target)
        backward[arc.target].append(arc.source)
    component = _components(len(graph.worlds), forward, backward)
    for arc in arcs:
        if issubclass(arc.kind, BOUNDARIES) and component[arc.source] == component[arc.target]:
            cycle = [arc.move, *_route(arcs, arc.target, arc.source)]
            raise Violation("every_run_stops", graph.trace(arc.source) + cycle, f"The last {len(cycle)} can repeat.")
    stops = [
        node for node, world in enumerate(graph.worlds) if not world.goal_state or isinstance(world.phase, Stopped)
    ]
    if stuck := {*range(len(graph.worlds))} - {*_reach(stops, backward, set())}:
        raise Violation("every_run_stops", graph.trace(min(stuck)), "From here no stop is in reach.")


@check(Subject.STATE, commands.apply_command)
def every_stop_can_be_left(world, step):
    """Decisions end a review or a wait for approval. From any other stop but `complete`, resumes lead to a turn."""
    if isinstance(world.phase, InReview):
        return not isinstance(_after(world, MOVES["refuse"](world), step).phase, InReview)
    if isinstance(world.phase, AwaitingApproval):
        for _ in world.goal_state.approvals:
            world = _after(world, MOVES["forbid the call"](world), step)
        return not isinstance(world.phase, AwaitingApproval)
    if not isinstance(world.phase, Paused | Blocked | Limited):
        return True
    # The turn whose verdict is owed ends as usual, and so may end in a stop of its own.
    owed = isinstance(world.phase, Paused) and world.phase.deferred
    for name in ("resume", "begin", "reject", "one claim", "resume", "begin") if owed else ("resume", "begin"):
        world = _after(world, MOVES[name](world), step)
    return world.working


@check(Subject.STATE, turns.apply_turn_event)
def a_completion_can_reach_the_verifier(world, step):
    """In a turn that asks for no approval, a completion reaches the verifier once the agent has heard the user."""
    if not isinstance(world.phase, Running) or world.asked:
        return True
    proposal = world.phase.pending.proposal
    if proposal and proposal.blocker_kind:
        world, proposal = _after(world, MOVES["speak"](world), step), None
    if proposal is None:
        world = _after(world, MOVES["hear"](world), step)
        oldest = tuple(record.ref for record in world.citable[: world.limits.proposal_refs])
        proposal = Proposal(ProposalStatus.COMPLETE, "Done.", oldest)
        world = _after(world, events.Propose(world.now, world.worker, proposal), step)
    errand = _after(world, MOVES["finish"](world), step).errand
    return isinstance(errand, Verify) and errand.case.proposal == proposal


def _after(world, event, step):
    result = step(world.state, event, world.limits)
    return world.after(event, result) if isinstance(result, Transition) else world


def _reach(starts, successors, seen):
    """The nodes in reach that are not yet `seen`, each after all that a depth-first walk finds from it."""
    stack = [(None, iter(starts))]
    while stack:
        node, rest = stack[-1]
        following = next((other for other in rest if other not in seen), None)
        if following is not None:
            seen.add(following)
            stack.append((following, iter(successors[following])))
        elif stack.pop() and stack:
            yield node


def _components(count, forward, backward):
    """A name for each node's strongly connected component, by Kosaraju's two walks."""
    order, seen = [*_reach(range(count), forward, set())], set()
    return {node: root for root in reversed(order) for node in _reach([root], backward, seen)}


def _route(arcs, start, end):
    routes = {start: []}
    while end not in routes:
        reached = {arc.target: [*routes[arc.source], arc.move] for arc in arcs if arc.source in routes}
        routes = reached | routes
    return routes[end]
