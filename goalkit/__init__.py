"""Keep an LLM agent working on an objective until an independent verifier accepts the evidence."""

TYPE_CHECKING = False  # every hook imports this module, and `typing` is slow to import

# Each name is imported at first use, so that a host pays at start-up only for the parts that it needs.
_NAMES = {
    "goalkit.context.aio": ("AsyncContext",),
    "goalkit.context.rules.limits": ("ContextLimits",),
    "goalkit.context.rules.status": ("ContextStatus",),
    "goalkit.context.summarisers": ("ModelSummariser", "extractive_summary"),
    "goalkit.context.sync": ("Context",),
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
    "goalkit.core.verification": ("Verdict",),
    "goalkit.errors": (
        "ConflictError",
        "GoalkitError",
        "InputError",
        "StaleTurnError",
        "StoreError",
        "TransitionError",
        "VerifierError",
    ),
    "goalkit.runtime.aio": ("AsyncRuntime", "AsyncTurn", "run_async"),
    "goalkit.runtime.effects": ("AsyncCheckpointer", "AsyncVerifier", "Checkpointer", "Verifier"),
    "goalkit.runtime.history": ("PastVerdict",),
    "goalkit.runtime.sync": ("Runtime", "Turn", "run"),
    "goalkit.stores": ("Store", "open_store"),
    "goalkit.stores.conversations": ("delete_conversation", "list_conversations"),
    "goalkit.stores.transfer": ("export_conversation", "import_conversation"),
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
    from goalkit.context.aio import AsyncContext
    from goalkit.context.rules.limits import ContextLimits
    from goalkit.context.rules.status import ContextStatus
    from goalkit.context.summarisers import ModelSummariser, extractive_summary
    from goalkit.context.sync import Context
    from goalkit.core.approvals import Approval, ApprovalStatus
    from goalkit.core.budget import Budget, LimitKind
    from goalkit.core.catalog import Catalog, CatalogEntry, Claim
    from goalkit.core.checkpoint import CheckpointRequest
    from goalkit.core.criteria import Finding
    from goalkit.core.evidence import ProofKind, Record
    from goalkit.core.goal import Goal, Status
    from goalkit.core.limits import Limits
    from goalkit.core.notice import Notice
    from goalkit.core.proposal import BlockerKind, Proposal, ProposalStatus
    from goalkit.core.state import PauseKind, Review
    from goalkit.core.transition import Cause, JournalEntry
    from goalkit.core.usage import GoalUsage, Usage
    from goalkit.core.verification import Verdict
    from goalkit.errors import (
        ConflictError,
        GoalkitError,
        InputError,
        StaleTurnError,
        StoreError,
        TransitionError,
        VerifierError,
    )
    from goalkit.runtime.aio import AsyncRuntime, AsyncTurn, run_async
    from goalkit.runtime.effects import AsyncCheckpointer, AsyncVerifier, Checkpointer, Verifier
    from goalkit.runtime.history import PastVerdict
    from goalkit.runtime.sync import Runtime, Turn, run
    from goalkit.stores import Store, open_store
    from goalkit.stores.conversations import delete_conversation, list_conversations
    from goalkit.stores.transfer import export_conversation, import_conversation
    from goalkit.tools.goal_tools import GOAL_TOOLS
    from goalkit.tools.reports import encode_catalog
    from goalkit.tools.spec import ToolSpec
    from goalkit.verifiers.command import CommandVerifier
    from goalkit.verifiers.composed import CombinedVerifier, FallbackCheckpointer
    from goalkit.verifiers.model import ModelCheckpointer, ModelVerifier
    from goalkit.verifiers.per_criterion import PerCriterion, ask_for_review
    from goalkit.verifiers.request import VerificationRequest
    from goalkit_ext.kernels import catalog_size
else:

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


__all__ = [
    "GOAL_TOOLS",
    "Approval",
    "ApprovalStatus",
    "AsyncCheckpointer",
    "AsyncContext",
    "AsyncRuntime",
    "AsyncTurn",
    "AsyncVerifier",
    "BlockerKind",
    "Budget",
    "Catalog",
    "CatalogEntry",
    "Cause",
    "CheckpointRequest",
    "Checkpointer",
    "Claim",
    "CombinedVerifier",
    "CommandVerifier",
    "ConflictError",
    "Context",
    "ContextLimits",
    "ContextStatus",
    "FallbackCheckpointer",
    "Finding",
    "Goal",
    "GoalUsage",
    "GoalkitError",
    "InputError",
    "JournalEntry",
    "LimitKind",
    "Limits",
    "ModelCheckpointer",
    "ModelSummariser",
    "ModelVerifier",
    "Notice",
    "PastVerdict",
    "PauseKind",
    "PerCriterion",
    "ProofKind",
    "Proposal",
    "ProposalStatus",
    "Record",
    "Review",
    "Runtime",
    "StaleTurnError",
    "Status",
    "Store",
    "StoreError",
    "ToolSpec",
    "TransitionError",
    "Turn",
    "Usage",
    "Verdict",
    "VerificationRequest",
    "Verifier",
    "VerifierError",
    "ask_for_review",
    "catalog_size",
    "delete_conversation",
    "encode_catalog",
    "export_conversation",
    "extractive_summary",
    "import_conversation",
    "list_conversations",
    "open_store",
    "run",
    "run_async",
]
