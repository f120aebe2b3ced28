"""What is exported is promised for good, so each name is listed here on purpose."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import goalkit
import goalkit_ext
from goalkit.extras import needs

PUBLIC = """
    Runtime Turn run AsyncRuntime AsyncTurn run_async Store open_store Budget Limits
    Goal Status LimitKind PauseKind Proposal BlockerKind JournalEntry Notice Cause
    Record ProofKind Catalog CatalogEntry catalog_size encode_catalog ToolSpec GOAL_TOOLS
    VerificationRequest Verdict CheckpointRequest Claim
    CommandVerifier ModelVerifier CombinedVerifier ModelCheckpointer FallbackCheckpointer
    Verifier PastVerdict ProposalStatus Finding Review PerCriterion ask_for_review Usage GoalUsage
    ModelSummariser extractive_summary Context AsyncContext ContextLimits ContextStatus
    serve GoalEvent redact_conversation sum_usage
    list_conversations delete_conversation export_conversation import_conversation
    GoalkitError TransitionError ConflictError StaleTurnError StoreError VerifierError InputError
    Approval ApprovalStatus AsyncVerifier Checkpointer AsyncCheckpointer
"""
EXTRAS = {"anthropic", "agents", "langchain", "openai", "psycopg", "pydantic", "pydantic_ai", "rich", "temporalio"}


def test_the_public_names():
    assert sorted(PUBLIC.split()) == sorted(goalkit.__all__) == dir(goalkit)
    assert {*goalkit_ext.__all__} == {"BACKEND", "json_size", "truncate_utf8", "truncate_utf8_tail", "utf8_size"}


def test_a_type_checker_sees_each_name_where_it_is_loaded_from():
    source = Path(goalkit.__file__).read_text("utf-8")
    imports = {
        (node.module, each.asname) for node in ast.walk(ast.parse(source)) for each in getattr(node, "names", ())
    }
    assert imports - {("importlib", None)} == {
        (module, name) for module, names in goalkit._NAMES.items() for name in names
    }


def test_every_name_loads_without_any_extra():
    code = "import sys, goalkit; goalkit.core.step; from goalkit import *; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert EXTRAS.isdisjoint(loaded)


def test_a_missing_extra_says_what_to_install():
    with pytest.raises(ImportError, match=r'no_such_sdk.*pip install "\.\[postgres\]"'), needs("postgres"):
        __import__("no_such_sdk")
