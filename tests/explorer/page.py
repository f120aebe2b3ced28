"""docs/internals/transitions.md, all of which is generated from what the explorer saw."""

import inspect
import re
from collections import defaultdict
from pathlib import Path
from types import NoneType
from typing import get_args

from attrs import fields

from goalkit import Limits
from goalkit.core import approvals, commands, endings, events, review, state, stops, turns, user_words, waiting, workers
from goalkit.core.goal import status_of
from tests.explorer.search import CHECKS

PAGE = Path(__file__).parents[2] / "docs" / "internals" / "transitions.md"
PHASES = (NoneType, *get_args(state.Phase))

# For a phase, the function that enters it; for an event, the one that takes it. Then the check on that function.
_RULES = {
    state.Ready: (endings.close_turn, "a_spent_budget_earns_one_hand_off"),
    waiting.Waiting: (endings.close_turn, "one_turn_is_open_at_most"),
    state.Running: (workers.begin, "one_turn_is_open_at_most"),
    state.Verifying: (endings.verify, "the_verifier_gets_the_whole_case"),
    state.Withdrawn: (user_words.on_user_message, "only_an_accept_finishes"),
    state.Checkpointing: (endings._consider_checkpoint, "a_full_catalog_is_compressed"),
    state.Deferred: (endings._verifier_failed, "a_verifier_error_pauses"),
    state.Paused: (stops.pause, "the_breakers_count_in_a_row"),
    state.Blocked: (stops.accept, "an_infeasible_stop_is_blocked"),
    state.Limited: (stops.limit, "every_stop_can_be_left"),
    state.Complete: (stops.accept, "only_an_accept_finishes"),
    state.InReview: (endings._judged, "a_review_stands_until_it_is_answered"),
    waiting.BackingOff: (workers.fail, "the_breakers_count_in_a_row"),
    state.AwaitingApproval: (endings.finish_turn, "a_question_stands_until_it_is_answered"),
    events.AskApproval: (approvals.ask, "an_approved_call_runs_once"),
    events.Hear: (turns.apply_turn_event, "the_user_is_heard"),
    events.Release: (workers.report_life, "one_turn_is_open_at_most"),
    events.Redacted: (workers.after_erasure, "a_stale_event_changes_nothing"),
    events.Decide: (review.decide, "a_late_decision_is_refused"),
    events.SetStandingWords: (user_words.set_standing_words, "the_verifier_gets_the_whole_case"),
    events.Heartbeat: (workers.report_life, "work_shows_life"),
    events.SpendLate: (workers.spend_late, "all_use_is_counted"),
    events.ReportWorkspace: (turns.apply_turn_event, "an_unchanged_workspace_is_counted"),
    events.Create: (commands.create, "a_command_is_allowed_by_the_status_alone"),
    events.UserCommand: (commands.apply_command, "a_command_is_allowed_by_the_status_alone"),
    events.Speak: (user_words.speak, "only_an_accept_finishes"),
    events.Begin: (workers.begin, "one_turn_is_open_at_most"),
    events.Observe: (turns._observe, "the_catalog_is_within_its_bounds"),
    events.Spend: (turns.apply_turn_event, "all_use_is_counted"),
    events.Propose: (turns._propose, "a_proposal_stands_on_this_revision"),
    events.Wait: (turns._wait, "one_turn_is_open_at_most"),
    events.Advise: (turns.apply_turn_event, "a_stale_event_changes_nothing"),
    events.Finish: (endings.finish_turn, "every_run_stops"),
    events.Fail: (workers.fail, "the_breakers_count_in_a_row"),
    events.Judged: (endings._judged, "only_an_accept_finishes"),
    events.VerifierFailed: (endings._verifier_failed, "a_verifier_error_pauses"),
    events.Checkpointed: (endings._checkpointed, "the_stall_streak_follows_its_table"),
    events.CheckpointerFailed: (endings.receive, "the_stall_streak_follows_its_table"),
}
_SENDERS = {
    events.UserEvent | events.Redacted: "the user",
    events.Begin | events.Release | events.Heartbeat | events.SpendLate: "a worker",
    events.TurnEvent: "the running turn",
    events.Report: "the worker with the effect",
}
# They leave nearly every phase, and would bury the diagram.
_UNDRAWN = events.Replace | events.Edit | events.Pause | events.Clear


_PREFACE = """# The core's phases, events, transitions and invariants

`python -m tests.explorer --write` generates this page by running `step`, and a test fails while it is stale.
[Reviewing the core](review.md) explains it. The diagram and the table of transitions have only what the scopes reach,
so `step` has others, such as those that need a larger budget."""


def text_of(graphs):
    outcomes = outcomes_of(graphs)
    parts = {
        "Phases": _phases(graphs),
        "Events": _events(),
        "Diagram": _diagram(outcomes),
        "Transitions that the scopes reach": _transitions(outcomes),
        "Invariants": _invariants(),
        "Scopes": _scopes(graphs),
    }
    return "\n\n".join([_PREFACE, *(f"## {name}\n\n{body}" for name, body in parts.items())]) + "\n"


def outcomes_of(graphs):
    outcomes = defaultdict(set)
    for graph in graphs:
        for pair, phases in graph.outcomes.items():
            outcomes[pair] |= phases
    return outcomes


def totals(graphs):
    return [sum(column) for column in zip(*map(_counts, graphs), strict=True)]


def _counts(graph):
    return len(graph.worlds), graph.transitions, graph.refusals


def _phases(graphs):
    statuses = {type(w.phase): status_of(w.goal_state) for graph in graphs for w in graph.worlds if w.goal_state}
    rows = [(f"`{phase.__name__}`", statuses[phase], _summary(phase), *_links(phase)) for phase in PHASES[1:]]
    return _table(("Phase", "Status", "Meaning", "Entered by", "Check"), rows)


def _events():
    rows = [
        (f"`{kind.__name__}`", next(who for kinds, who in _SENDERS.items() if issubclass(kind, kinds)), *_links(kind))
        for kind in get_args(events.Event)
    ]
    return _table(("Event", "From", "Taken by", "Check"), rows)


def _transitions(outcomes):
    rows = []
    for phase in PHASES:
        groups = defaultdict(list)
        for kind in get_args(events.Event):
            if following := outcomes.get((phase, kind)):
                groups[_names(other for other in PHASES if other in following)].append(kind)
        rows += [(_name(phase), _names(kinds), following) for following, kinds in groups.items()]
    return _table(("In", "Event", "Leads to"), rows)


def _diagram(outcomes):
    drawn = [kind for kind in get_args(events.Event) if not issubclass(kind, _UNDRAWN)]
    lines = [
        f"    {'[*]' if phase is NoneType else phase.__name__} --> {other.__name__}: {_names(kinds)}"
        for phase in PHASES
        for other in PHASES
        if other is not phase and (kinds := [kind for kind in drawn if other in outcomes.get((phase, kind), ())])
    ]
    return "\n".join(["```mermaid", "stateDiagram-v2", *lines, "```"])


def _invariants():
    rows = [(_summary(check.holds), _link(check.rule), _link(check.holds)) for check in CHECKS]
    return _table(("Invariant", "Kept by", "Check"), rows)


def _scopes(graphs):
    rows = [(g.scope.name, len(g.scope.moves), *_bounds(g.scope), *(f"{n:,}" for n in _counts(g))) for g in graphs]
    rows.append(("**all**", "", "", "", "", *(f"**{total:,}**" for total in totals(graphs))))
    return _table(("Scope", "Moves", "Budget", "Limits", "Records", "States", "Transitions", "Refusals"), rows)


def _bounds(scope):
    amounts = {field.name: getattr(scope.budget, field.name) for field in fields(type(scope.budget))}
    budget = ", ".join(f"{unit} {amount}" for unit, amount in amounts.items() if amount)
    limits = "; or ".join(_changed(limits) for limits in (scope.limits, scope.other_limits) if limits)
    records = f"{scope.turn_records} a turn" + (f", {scope.records} a revision" if scope.records else "")
    records += f"; {scope.detours} detours" if scope.detours else ""
    return budget, limits, records


def _changed(limits):
    changed = [field.name for field in fields(Limits) if getattr(limits, field.name) != field.default]
    return ", ".join(f"`{name}={getattr(limits, name)}`" for name in changed) or "default"


def _links(kind):
    rule, name = next(found for kinds, found in _RULES.items() if issubclass(kind, kinds))
    return _link(rule), _link({check.holds.__name__: check.holds for check in CHECKS}[name])


def _link(item):
    return f"[`{item.__name__}`](../../{item.__module__.replace('.', '/')}.py)"


def _summary(item):
    return re.sub(r"\s+", " ", inspect.getdoc(item))


def _name(kind):
    return "no goal" if kind is NoneType else kind.__name__


def _names(kinds):
    return ", ".join(map(_name, kinds))


def _table(head, rows):
    return "\n".join([_row(head), "|---" * len(head) + "|", *map(_row, rows)])


def _row(cells):
    return f"| {' | '.join(map(str, cells))} |"
