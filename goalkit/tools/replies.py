"""What the goal tools answer when they do not refuse."""

from collections.abc import Iterable, Mapping

from goalkit.core.catalog import Catalog, Claim, summarise
from goalkit.core.evidence import Record, ref_of
from goalkit.core.limits import Limits
from goalkit.core.search import Match
from goalkit.core.state import GoalState, TurnStart
from goalkit.core.text import clip, page
from goalkit.tools.arguments import reply
from goalkit.tools.goal_tools import GoalView
from goalkit.tools.reports import budget_left_json, catalog_json, finding_json

# After a ref, this asks for the record's arguments in the place of its content.
ARGUMENTS_SUFFIX = ":arguments"


def goal_reply(
    goal_state: GoalState, start: TurnStart, catalog: Catalog, view: GoalView, at: float, limits: Limits
) -> str:
    entries = catalog.entries if view is GoalView.FULL else summarise(catalog, start.id, limits)
    return reply(
        {
            "objective": goal_state.revision.objective,
            **_criteria(goal_state),
            "revision": goal_state.revision.number,
            "turnId": start.id,
            "handOff": bool(start.overdrawn),
            "budgetLeft": budget_left_json(goal_state.meter, at),
            "feedback": goal_state.prompt_notes.feedback,
            "catalog": catalog_json(entries),
            "catalogTruncated": catalog.truncated,
        }
    )


def proposal_reply(ready: bool, limits: Limits) -> str:
    message = (
        "Recorded. End your turn now, and the verifier will judge it."
        if ready
        else f"Recorded, but a repeated blocker is judged only after {limits.repeated_turns} turns in a row "
        "with the very same reason. Next turn, try another way; if that fails too, propose it again."
    )
    return reply({"readyForVerification": ready, "message": message})


def search_reply(hits: Iterable[tuple[int, Match]], more: bool) -> str:
    return reply({"hits": [{"ref": ref_of(number), "snippet": hit.snippet} for number, hit in hits], "more": more})


def claim_reply(claim: Claim, offset: int, limits: Limits) -> str:
    about = {"ref": claim.ref, "proofKind": claim.proof_kind, "sourceRefs": claim.source_refs}
    return _page_reply(about, claim.text, offset, limits)


def record_reply(record: Record, offset: int, limits: Limits, *, of_arguments: bool) -> str:
    about: dict[str, object] = {"ref": record.ref, "proofKind": record.proof_kind}
    if of_arguments:
        return _page_reply(about, record.arguments or "", offset, limits)
    if record.tool is not None:
        arguments = record.arguments and clip(record.arguments, limits.excerpt_arguments_bytes)
        about |= {"tool": record.tool, "failed": record.failed, "arguments": arguments}
        if record.agent is not None:
            about["agent"] = record.agent
        if arguments != record.arguments:
            about["wholeArgumentsRef"] = record.ref + ARGUMENTS_SUFFIX
    return _page_reply(about, record.content, offset, limits)


def wait_reply(seconds: int) -> str:
    return reply({"message": f"End your turn now. The next one begins in {seconds} seconds."})


def _criteria(goal_state: GoalState) -> dict[str, object]:
    if not (criteria := goal_state.revision.criteria):
        return {}
    findings = [finding_json(finding) for finding in goal_state.findings]
    return {"criteria": {criterion.name: criterion.text for criterion in criteria}, "findings": findings}


def _page_reply(about: Mapping[str, object], text: str, offset: int, limits: Limits) -> str:
    piece, next_offset = page(text, offset, limits.read_bytes)
    return reply({**about, "text": piece, "nextOffset": next_offset})
