"""Keep an LLM agent working on an objective until an independent verifier accepts the evidence."""

TYPE_CHECKING = False  # every hook imports this module, and `typing` is slow to import

# Each name is imported at first use, so that a host pays at start-up only for the parts that it needs.
_NAMES = {
    "goalkit.context.aio": ("AsyncContext",),
    "goalkit.context.rules.limits": ("ContextLimits",),
    "goalkit.context.rules.status": ("ContextStatus",),
    "goalkit.context.summarisers": ("ModelSummariser", "extractive_summary"),
    "goalkit.context.sync": ("Context",),
    "goalkit.conversations.erasure": ("redact_conversation",),
    "goalkit.conversations.export": ("export_conversation",),
    "goalkit.conversations.importing": ("import_conversation",),
    "goalkit.conversations.listing": ("delete_conversation", "list_conversations", "sum_usage"),
    "goalkit.core.approvals": ("Approval", "ApprovalStatus"),
    "goalkit.core.budget": ("Budget", "LimitKind"),
    "goalkit.core.catalog": ("Catalog", "CatalogEntry", "Claim"),
    "goalkit.core.checkpoint": ("CheckpointRequest",),
    "goalkit.core.criteria": ("Finding",),
    "goalkit.core.evidence": ("ProofKind", "Record"),
    "goalkit.core.goal": ("Goal", "Status"),
    "goalkit.core.limits": ("Limits",),
    "goalkit.core.notice": ("Notice",),
    "goalkit.core.proposal": ("BlockerKind", "Proposal", "ProposalStatus"),
    "goalkit.core.state": ("PauseKind", "Review"),
    "goalkit.core.transition": ("Cause", "JournalEntry"),
    "goalkit.core.usage": ("GoalUsage", "Usage"),
    "goalkit.core.verification": ("Verdict", "VerifierError"),
    "goalkit.errors": (
        "ConflictError",
        "GoalkitError",
        "InputError",
        "StaleTurnError",
        "StoreError",
        "TransitionError",
    ),
    "goalkit.runtime.aio": ("AsyncRuntime", "AsyncTurn", "run_async"),
    "goalkit.runtime.effects": ("AsyncCheckpointer", "AsyncVerifier", "Checkpointer", "Verifier"),
    "goalkit.runtime.following": ("GoalEvent",),
    "goalkit.runtime.history": ("PastVerdict",),
    "goalkit.runtime.serving": ("serve",),
    "goalkit.runtime.sync": ("Runtime", "Turn", "run"),
    "goalkit.stores": ("Store", "open_store"),
    "goalkit.tools.goal_tools": ("GOAL_TOOLS",),
    "goalkit.tools.reports": ("encode_catalog",),
    "goalkit.tools.spec": ("ToolSpec",),
    "goalkit.verifiers.command": ("CommandVerifier",),
    "goalkit.verifiers.composed": ("CombinedVerifier", "FallbackCheckpointer"),
    "goalkit.verifiers.model": ("ModelCheckpointer", "ModelVerifier"),
    "goalkit.verifiers.per_criterion": ("PerCriterion", "ask_for_review"),
    "goalkit.verifiers.request": ("VerificationRequest",),
    "goalkit_ext.kernels": ("catalog_size",),
}

if TYPE_CHECKING:
    from goalkit.context.aio import AsyncContext as AsyncContext
    from goalkit.context.rules.limits import ContextLimits as ContextLimits
    from goalkit.context.rules.status import ContextStatus as ContextStatus
    from goalkit.context.summarisers import ModelSummariser as ModelSummariser
    from goalkit.context.summarisers import extractive_summary as extractive_summary
    from goalkit.context.sync import Context as Context
    from goalkit.conversations.erasure import redact_conversation as redact_conversation
    from goalkit.conversations.export import export_conversation as export_conversation
    from goalkit.conversations.importing import import_conversation as import_conversation
    from goalkit.conversations.listing import delete_conversation as delete_conversation
    from goalkit.conversations.listing import list_conversations as list_conversations
    from goalkit.conversations.listing import sum_usage as sum_usage
    from goalkit.core.approvals import Approval as Approval
    from goalkit.core.approvals import ApprovalStatus as ApprovalStatus
    from goalkit.core.budget import Budget as Budget
    from goalkit.core.budget import LimitKind as LimitKind
    from goalkit.core.catalog import Catalog as Catalog
    from goalkit.core.catalog import CatalogEntry as CatalogEntry
    from goalkit.core.catalog import Claim as Claim
    from goalkit.core.checkpoint import CheckpointRequest as CheckpointRequest
    from goalkit.core.criteria import Finding as Finding
    from goalkit.core.evidence import ProofKind as ProofKind
    from goalkit.core.evidence import Record as Record
    from goalkit.core.goal import Goal as Goal
    from goalkit.core.goal import Status as Status
    from goalkit.core.limits import Limits as Limits
    from goalkit.core.notice import Notice as Notice
    from goalkit.core.proposal import BlockerKind as BlockerKind
    from goalkit.core.proposal import Proposal as Proposal
    from goalkit.core.proposal import ProposalStatus as ProposalStatus
    from goalkit.core.state import PauseKind as PauseKind
    from goalkit.core.state import Review as Review
    from goalkit.core.transition import Cause as Cause
    from goalkit.core.transition import JournalEntry as JournalEntry
    from goalkit.core.usage import GoalUsage as GoalUsage
    from goalkit.core.usage import Usage as Usage
    from goalkit.core.verification import Verdict as Verdict
    from goalkit.core.verification import VerifierError as VerifierError
    from goalkit.errors import ConflictError as ConflictError
    from goalkit.errors import GoalkitError as GoalkitError
    from goalkit.errors import InputError as InputError
    from goalkit.errors import StaleTurnError as StaleTurnError
    from goalkit.errors import StoreError as StoreError
    from goalkit.errors import TransitionError as TransitionError
    from goalkit.runtime.aio import AsyncRuntime as AsyncRuntime
    from goalkit.runtime.aio import AsyncTurn as AsyncTurn
    from goalkit.runtime.aio import run_async as run_async
    from goalkit.runtime.effects import AsyncCheckpointer as AsyncCheckpointer
    from goalkit.runtime.effects import AsyncVerifier as AsyncVerifier
    from goalkit.runtime.effects import Checkpointer as Checkpointer
    from goalkit.runtime.effects import Verifier as Verifier
    from goalkit.runtime.following import GoalEvent as GoalEvent
    from goalkit.runtime.history import PastVerdict as PastVerdict
    from goalkit.runtime.serving import serve as serve
    from goalkit.runtime.sync import Runtime as Runtime
    from goalkit.runtime.sync import Turn as Turn
    from goalkit.runtime.sync import run as run
    from goalkit.stores import Store as Store
    from goalkit.stores import open_store as open_store
    from goalkit.tools.goal_tools import GOAL_TOOLS as GOAL_TOOLS
    from goalkit.tools.reports import encode_catalog as encode_catalog
    from goalkit.tools.spec import ToolSpec as ToolSpec
    from goalkit.verifiers.command import CommandVerifier as CommandVerifier
    from goalkit.verifiers.composed import CombinedVerifier as CombinedVerifier
    from goalkit.verifiers.composed import FallbackCheckpointer as FallbackCheckpointer
    from goalkit.verifiers.model import ModelCheckpointer as ModelCheckpointer
    from goalkit.verifiers.model import ModelVerifier as ModelVerifier
    from goalkit.verifiers.per_criterion import PerCriterion as PerCriterion
    from goalkit.verifiers.per_criterion import ask_for_review as ask_for_review
    from goalkit.verifiers.request import VerificationRequest as VerificationRequest
    from goalkit_ext.kernels import catalog_size as catalog_size
else:
    __all__ = sorted(name for names in _NAMES.values() for name in names)

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _NAMES.items():
            if name in names:
                found = globals()[name] = getattr(import_module(module), name)
                return found
        if name in ("core", "testing"):
            return import_module(f"goalkit.{name}")
        raise AttributeError(f"module 'goalkit' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
