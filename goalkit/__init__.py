"""Keep an LLM agent working on an objective until an independent verifier accepts the evidence."""

from importlib import import_module
from typing import TYPE_CHECKING

from goalkit.core.budget import Budget, LimitKind
from goalkit.core.catalog import Catalog, CatalogEntry, Claim
from goalkit.core.checkpoint import CheckpointRequest
from goalkit.core.evidence import ProofKind, Record
from goalkit.core.goal import Goal, Status
from goalkit.core.limits import Limits
from goalkit.core.proposal import BlockerKind, Proposal
from goalkit.core.state import PauseKind
from goalkit.core.transition import Cause, JournalEntry
from goalkit.core.verification import Verdict
from goalkit.errors import ConflictError, GoalkitError, StaleTurnError, StoreError, TransitionError, VerifierError
from goalkit.runtime.book import Notice
from goalkit.runtime.sync import Runtime, Turn, run
from goalkit.stores import Store, open_store
from goalkit.wire.reports import encode_catalog
from goalkit.wire.request import VerificationRequest
from goalkit.wire.tools import GOAL_TOOLS
from goalkit.wire.toolspec import ToolSpec
from goalkit_ext.kernels import catalog_size

# What only some hosts use is imported at first use, so that the others do not pay for it at start-up.
_LAZY = {
    "AsyncContext": "goalkit.runtime.context_async",
    "AsyncRuntime": "goalkit.runtime.aio",
    "AsyncTurn": "goalkit.runtime.aio",
    "CombinedVerifier": "goalkit.verifiers.composed",
    "CommandVerifier": "goalkit.verifiers.command",
    "Context": "goalkit.runtime.context",
    "ContextLimits": "goalkit.blocks.limits",
    "ContextStatus": "goalkit.blocks.status",
    "FallbackCheckpointer": "goalkit.verifiers.composed",
    "ModelCheckpointer": "goalkit.verifiers.model",
    "ModelVerifier": "goalkit.verifiers.model",
    "delete_conversation": "goalkit.runtime.operators",
    "export_conversation": "goalkit.runtime.operators",
    "import_conversation": "goalkit.runtime.operators",
    "list_conversations": "goalkit.runtime.operators",
    "run_async": "goalkit.runtime.aio",
}

if TYPE_CHECKING:
    from goalkit.blocks.limits import ContextLimits
    from goalkit.blocks.status import ContextStatus
    from goalkit.runtime.aio import AsyncRuntime, AsyncTurn, run_async
    from goalkit.runtime.context import Context
    from goalkit.runtime.context_async import AsyncContext
    from goalkit.runtime.operators import (
        delete_conversation,
        export_conversation,
        import_conversation,
        list_conversations,
    )
    from goalkit.verifiers.command import CommandVerifier
    from goalkit.verifiers.composed import CombinedVerifier, FallbackCheckpointer
    from goalkit.verifiers.model import ModelCheckpointer, ModelVerifier
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'goalkit' has no attribute {name!r}")
        found = globals()[name] = getattr(import_module(_LAZY[name]), name)
        return found

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "GOAL_TOOLS",
    "AsyncContext",
    "AsyncRuntime",
    "AsyncTurn",
    "BlockerKind",
    "Budget",
    "Catalog",
    "CatalogEntry",
    "Cause",
    "CheckpointRequest",
    "Claim",
    "CombinedVerifier",
    "CommandVerifier",
    "ConflictError",
    "Context",
    "ContextLimits",
    "ContextStatus",
    "FallbackCheckpointer",
    "Goal",
    "GoalkitError",
    "JournalEntry",
    "LimitKind",
    "Limits",
    "ModelCheckpointer",
    "ModelVerifier",
    "Notice",
    "PauseKind",
    "ProofKind",
    "Proposal",
    "Record",
    "Runtime",
    "StaleTurnError",
    "Status",
    "Store",
    "StoreError",
    "ToolSpec",
    "TransitionError",
    "Turn",
    "Verdict",
    "VerificationRequest",
    "VerifierError",
    "catalog_size",
    "delete_conversation",
    "encode_catalog",
    "export_conversation",
    "import_conversation",
    "list_conversations",
    "open_store",
    "run",
    "run_async",
]
