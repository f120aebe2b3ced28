"""`status` and `log`: reading a goal."""

import argparse
import json
import time

from goalkit import Catalog, Cause, Goal, JournalEntry, Record, Runtime, Status, Usage
from goalkit.cli import terminal
from goalkit.cli.exits import Exit
from goalkit.cli.location import DEFAULT_KEY, GoalLocation
from goalkit.cli.options import Commands, add_command, sign_of_an_agent
from goalkit.core.catalog import catalog_fill
from goalkit.core.text import clip
from goalkit.overnight.placement import Placement
from goalkit.secrets import hide_secrets
from goalkit.supervise import status
from goalkit.supervise.hooks.state import with_spooled_results
from goalkit.supervise.journal import entries_after
from goalkit.supervise.ledger import PROGRESS, PROOF
from goalkit.supervise.preset.session import is_subscription
from goalkit.tools.reports import entry_json

_EXCERPT_BYTES = 400


def register(commands: Commands) -> None:
    parser = add_command(commands, "status", _status, "show the goal, why it stopped, and what to do next")
    parser.add_argument("--json", action="store_true", help="print one object, or null if there is no goal")

    parser = add_command(commands, "log", _log, "show everything that happened, oldest first")
    parser.add_argument("--json", action="store_true", help="print one array")


def _status(arguments: argparse.Namespace) -> int:
    location = GoalLocation.of(arguments)
    with location.open(read_only=True) as store:
        meant, is_for_user = location.meant(store), not sign_of_an_agent(arguments)
        if arguments.json:
            one = meant[0] if len(meant) == 1 else location
            terminal.say_json(status.status_json(Runtime(store, one.key), one.flags, is_for_user=is_for_user))
        else:
            terminal.say("\n\n".join(_rows(Runtime(store, each.key), each, is_for_user) for each in meant))
    return Exit.OK


def _rows(runtime: Runtime, location: GoalLocation, is_for_user: bool) -> str:
    if (goal := runtime.goal) is None:
        return str(location.no_goal())
    catalog, progress, proof = runtime.catalog(), PROGRESS.read(runtime), PROOF.read(runtime)
    placement = Placement.read(runtime.store, runtime.key)
    rows = {
        "Key": not location.is_named and location.key != DEFAULT_KEY and location.key,
        "Objective": goal.objective,
        "Status": status.status_name(goal),
        "Criteria": status.checklist(goal),
        "Reason": None if goal.review else goal.last_reason,
        "Proposal": goal.review and goal.review.proposal.reason,
        "Review": goal.review and f"{goal.review.id}\n{goal.review.question}",
        "Approval": "\n".join(
            f"{call.id}: {call.tool} {call.arguments}\n{call.reason}".strip() for call in goal.approvals
        ),
        "Held out": is_for_user and progress and progress.held_out,
        "Proof": proof and goal.status is Status.COMPLETE and status.proof_summary(proof),
        "Warnings": "\n".join(status.unsaid(status.warnings_of(runtime, location.flags), goal)),
        "Branch": placement and placement.branch + f", in {placement.path}" * placement.is_ready,
        "Used": status.usage(goal, is_subscription=is_subscription(runtime)),
        "Tokens": _token_shares(goal),
        "Catalog": catalog and _catalog(catalog),
        "Now": _activity(goal),
        "Next": status.next_step(runtime, location.flags),
    }
    return "\n".join(status.labelled(f"{label:<11}", text) for label, text in rows.items() if text)


def _token_shares(goal: Goal) -> str:
    """A line for each party that has spent tokens."""
    shares = {"agent": goal.usage.agent, "verifier": goal.usage.verifier, "checkpointer": goal.usage.checkpointer}
    return "\n".join(f"{name}: {_tokens(share)}" for name, share in shares.items() if share.total_tokens)


def _tokens(share: Usage) -> str:
    if not (share.input_tokens or share.output_tokens):
        return f"{share.total_tokens:,}"
    parts = f"{share.input_tokens:,} in, of which {share.cached_tokens:,} cached; {share.output_tokens:,} out"
    return f"{share.total_tokens:,} ({parts})" + (f", {share.model}" if share.model else "")


def _catalog(catalog: Catalog) -> str:
    return f"{catalog_fill(catalog):.0%} full ({len(catalog.entries)} listed)"


def _activity(goal: Goal) -> str | None:
    if goal.open_turn is not None:
        silence = status.duration(time.time() - goal.open_turn.last_activity)
        return f"a turn is open, and last recorded something {silence} ago"
    if goal.wake_at is not None and goal.wake_at > time.time():
        return f"waiting until {status.moment(goal.wake_at)}"
    return None


def _log(arguments: argparse.Namespace) -> int:
    location = GoalLocation.of(arguments)
    shown = 0
    with location.open(read_only=True) as stored, with_spooled_results(stored, location.key) as store:
        runtime = Runtime(store, location.key)
        # Written as they are read, since a journal has no bound.
        for shown, entry in enumerate(entries_after(runtime, 0), 1):
            if arguments.json:
                terminal.write(("[" if shown == 1 else ",\n") + json.dumps(entry_json(entry)))
            else:
                label = f"{entry.seq:>4}  {status.moment(entry.at)}  {entry.cause:<18}  "
                by = f"(by {entry.by}) " if entry.by else ""
                terminal.say(status.labelled(label, by + _detail(runtime, entry)))
    if arguments.json:
        terminal.write("]\n" if shown else "[]\n")
    elif not shown:
        terminal.say(str(location.no_goal()))
    return Exit.OK


def _detail(runtime: Runtime, entry: JournalEntry) -> str:
    """The journal names a record only by its ref, which tells a person nothing."""
    if entry.cause not in (Cause.EVIDENCE, Cause.USER_MESSAGE):
        return entry.detail
    return "\n".join(_excerpt(runtime.evidence(ref)) for ref in entry.detail.split())


def _excerpt(record: Record) -> str:
    source = " ".join(filter(None, (record.tool or record.proof_kind, record.arguments)))
    failed = " (failed)" if record.failed else ""
    # A record of an older version may hold a secret that a colour code splits, and a cut could go through it.
    source, content = (clip(hide_secrets(text), _EXCERPT_BYTES).strip() for text in (source, record.content))
    return f"{record.ref} {source}{failed}:\n{content}"
