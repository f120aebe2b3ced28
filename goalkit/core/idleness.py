"""Whether a turn moved anything."""

from attrs import frozen

from goalkit.core.evidence import DELIVERED_OUTPUT, EXTERNAL_FACT, Draft
from goalkit.core.hot import hot
from goalkit.core.limits import Limits
from goalkit_ext.kernels import utf8_size

_MODULUS = 2**61 - 1


@hot
@frozen
class Activity:
    """A turn's doings in constant space. It is `engaged` if the user spoke or the agent asked to wait.

    A digest is 0 for nothing. It ignores order, because parallel calls return in any.
    """

    engaged: bool = False
    results_digest: int = 0
    prose_digest: int = 0
    prose_bytes: int = 0


def absorb(activity: Activity, draft: Draft) -> Activity:
    engaged, results, prose = activity.engaged, activity.results_digest, activity.prose_digest
    if draft.proof_kind is EXTERNAL_FACT:
        return Activity(engaged, _mix(results, draft), prose, activity.prose_bytes)
    if draft.proof_kind is DELIVERED_OUTPUT:
        return Activity(engaged, results, _mix(prose, draft), activity.prose_bytes + utf8_size(draft.content))
    return Activity(True, results, prose, activity.prose_bytes)


def is_idle(turn: Activity, previous: Activity, limits: Limits) -> bool:
    return (
        not turn.engaged
        and turn.results_digest in (0, previous.results_digest)
        and (turn.prose_bytes < limits.idle_prose_bytes or turn.prose_digest == previous.prose_digest)
    )


def _mix(digest: int, draft: Draft) -> int:
    # A fingerprint is linear in its text, so plain sums would confuse {a1, b2} with {a2, b1}.
    return (digest + (draft.fingerprint + 1) ** 2) % _MODULUS
