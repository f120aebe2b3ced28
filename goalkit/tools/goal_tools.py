"""The five goal tools: what a model is told about each, and the arguments that each takes."""

from enum import StrEnum

from attrs import frozen

from goalkit.core.limits import Limits
from goalkit.core.proposal import INFEASIBLE_POLICY, BlockerKind, ProposalStatus
from goalkit.core.search import hit_count
from goalkit.tools.spec import ToolSpec, optional, record, value

# The tools are the same in every turn, for the sake of prompt caches, so they quote the default limits.
# Under other limits, a refusal gives the number in force.
_DEFAULT = Limits()


class GoalView(StrEnum):
    SUMMARY = "summary"
    FULL = "full"


@frozen
class GetGoal:
    view: GoalView = GoalView.SUMMARY


@frozen
class UpdateGoal:
    status: ProposalStatus
    reason: str
    evidence_refs: tuple[str, ...] = ()
    blocker_kind: BlockerKind | None = None


@frozen
class SearchEvidence:
    query: str
    limit: int | None = None


@frozen
class ReadEvidence:
    ref: str
    offset: int = 0


@frozen
class WaitGoal:
    seconds: int
    reason: str = ""


GOAL_TOOLS = (
    ToolSpec(
        "get_goal",
        "Read the objective, the budget left, the latest feedback and the catalog of evidence. Each entry has "
        "a ref to cite and a proofKind: external_fact (a tool result) shows the state of the world, user_input "
        "shows what the user said or allowed, and delivered_output (your words) shows only that you said them. "
        "The catalog lists the newest records; older ones can still be searched, read and cited.",
        record(
            view=optional(
                value("string", "summary shortens earlier turns' previews.", enum=[*map(str, GoalView)]), "summary"
            )
        ),
    ),
    ToolSpec(
        "update_goal",
        "Propose that the goal is complete or blocked. This does not end the goal: after your turn an "
        "independent verifier judges the proposal on the newest evidence and on what you cite, and a rejection "
        "comes back with its reason. Propose complete only once tool results show that the whole objective is "
        "met; your own words prove nothing about the world. A turn's first accepted proposal stands, so end "
        f"your turn after it. If the call is refused, do as the message says and call again. {INFEASIBLE_POLICY}",
        record(
            status=value("string", "What you propose.", enum=[*map(str, ProposalStatus)]),
            reason=value("string", f"What the evidence shows, in at most {_DEFAULT.reason_chars} characters."),
            evidenceRefs=optional(
                value(
                    "array",
                    f"Up to {_DEFAULT.proposal_refs} refs, such as e17. complete needs none, and a "
                    "blocker with none cites this whole turn. If you do give refs for an infeasible, authority "
                    "or external blocker, include every record newer than the oldest one that you cite.",
                    items={"type": "string"},
                ),
                [],
            ),
            blockerKind=optional(
                value(
                    "string",
                    "It is ignored unless the status is blocked. infeasible: the objective can never "
                    "be met; cite the tool result that shows it. "
                    f"{INFEASIBLE_POLICY} authority: only the user can permit or decide the next step. "
                    "external: something beyond your reach must change first. Those two cite a tool result or "
                    "the user's words. repeated: real attempts keep meeting one obstacle; it is "
                    f"judged once you have given the very same reason in {_DEFAULT.repeated_turns} turns in a "
                    "row, each with a tool result.",
                    enum=[*map(str, BlockerKind)],
                ),
                "repeated",
            ),
        ),
    ),
    ToolSpec(
        "search_evidence",
        "Find records of this objective, listed in the catalog or not, that contain some exact text, in any "
        "case and any script. Each hit has a ref, which you can read or cite, and a snippet.",
        record(
            query=value("string", "The literal text: not a pattern, and not a list of keywords."),
            limit=optional(
                value("integer", f"How many hits, at most {_DEFAULT.search_hits}."),
                hit_count(None, _DEFAULT.search_hits),
            ),
        ),
    ),
    ToolSpec(
        "read_evidence",
        f"Read a record or a claim, {_DEFAULT.read_bytes} bytes at a time. Reading makes no new evidence.",
        record(
            ref=value("string", "The ref, such as e17."),
            offset=optional(value("integer", "To read on, the nextOffset of the last reply."), 0),
        ),
    ),
    ToolSpec(
        "wait_goal",
        "Wait for something that takes time, such as a build, without spending turns. End your turn after "
        "this call; the next one begins when the time is up or the user speaks.",
        record(
            seconds=value("integer", f"How long, from 1 to {_DEFAULT.wait_seconds}."),
            reason=value("string", "What you are waiting for."),
        ),
    ),
)
