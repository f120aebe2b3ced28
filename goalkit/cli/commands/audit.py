"""`audit`: replay the journal, and show the first entry that does not follow or the evidence that was accepted."""

import argparse
import json
from typing import TYPE_CHECKING

from goalkit import Goal, Record
from goalkit.cli import terminal
from goalkit.cli.exits import Exit
from goalkit.cli.location import GoalLocation
from goalkit.cli.options import Commands, add_command
from goalkit.drivers.sync import drive
from goalkit.supervise.status import labelled, moment, status_name

if TYPE_CHECKING:
    from goalkit.audit.auditor import Acceptance, Audit

_OLDER_RULES = (
    "cannot be replayed, because they were redacted or follow another release's rules. Their records, verdicts and "
    "totals were checked, but not when a checkpoint, a limit or a pause was due."
)


def register(commands: Commands) -> None:
    parser = add_command(commands, "audit", _audit, "replay the journal, and show the evidence that was accepted")
    parser.add_argument("--json", action="store_true", help="print one object")


def _audit(arguments: argparse.Namespace) -> int:
    from goalkit.audit.auditor import audit

    location = GoalLocation.of(arguments)
    with location.open(read_only=True) as store, store.snapshot(location.key) as snapshot:
        report = drive(audit(snapshot, location.key))
    if not (report.entries or report.fault):
        raise location.no_goal()  # a mistyped key must not pass an audit
    if arguments.json:
        terminal.say_json(_as_json(report))
    else:
        _show(report)
    return Exit.ERROR if report.fault else Exit.OK


def _as_json(report: "Audit") -> dict[str, object]:
    fault, accepted = report.fault, report.acceptance
    return {
        "ok": fault is None,
        "entries": report.entries,
        "replayed": report.replayed,
        "records": report.records,
        "redactedAt": report.redacted_at,
        "finding": fault and {"seq": fault.seq, "code": fault.code, "message": fault.message},
        "acceptance": accepted and _acceptance_json(accepted),
    }


def _acceptance_json(accepted: "Acceptance") -> dict[str, object]:
    verdict, decision = accepted.verdict, accepted.decision
    findings = [{"name": each.name, "met": each.met, "reason": each.reason} for each in verdict.findings]
    return {
        "seq": accepted.seq,
        "at": accepted.at,
        "verdict": {"accepted": True, "reason": verdict.reason, "tokens": verdict.tokens, "findings": findings},
        "review": decision and {"id": decision.review_id, "by": decision.by},
        "request": json.loads(accepted.request.to_json()),
    }


def _show(report: "Audit") -> None:
    counts = f"entries: {report.entries:,}, records: {report.records:,}"
    if fault := report.fault:
        where = "The stored state" if fault.seq is None else f"Entry {fault.seq}"
        _row("Audit", f"{where} does not follow ({fault.code}).")
        _row("Finding", fault.message)
        _row("Sound", counts)
        return
    _row("Audit", f"The journal follows, and leads to the stored state ({counts}).")
    if report.redacted_at is not None:
        _row("Redacted", f"The conversation was redacted at {moment(report.redacted_at)}.")
    if older := report.entries - report.replayed:
        _row("Replayed", f"{report.replayed:,} entries. The other {older:,} {_OLDER_RULES}")
    _row("Status", status_name(report.goal) if report.goal else "cleared")
    if report.goal and report.acceptance:
        _show_acceptance(report.acceptance, report.goal)


def _show_acceptance(accepted: "Acceptance", goal: Goal) -> None:
    request, proposal = accepted.request, accepted.request.proposal
    _row("Objective", request.objective)
    reasons = {finding.name: finding.reason for finding in goal.findings if proposal.blocker_kind is None}
    for name, text in request.criteria.items():
        _row("Criterion", f"{name}: {text}" + (f"\nMet: {reasons[name]}" if reasons.get(name) else ""))
    _row("Proposal", f"{proposal.blocker_kind or proposal.status}: {proposal.reason}")
    _row("Cited", " ".join(proposal.evidence_refs) or "nothing")
    who = f" by {accepted.decision.by or 'a person'}" if accepted.decision else ""
    reason = accepted.verdict.reason and f": {accepted.verdict.reason}"
    _row("Verdict", f"accepted{who} in entry {accepted.seq}, at {moment(accepted.at)}{reason}")
    _row("Evidence", f"as the verifier saw it (shown: {len(request.evidence):,}, omitted: {request.omitted:,})")
    for record in request.evidence:
        _row(f"  {record.ref}", f"{_source(record)}\n{record.content}")


def _source(record: Record) -> str:
    call = " ".join(filter(None, (record.tool, record.arguments)))
    marks = (f" from {record.agent}" if record.agent else "") + (" (failed)" if record.failed else "")
    return f"{record.proof_kind}{marks}{f': {call}' if call else ''}"


def _row(label: str, text: str) -> None:
    terminal.say(labelled(f"{label:<10} ", text))
