"""The mistakes that goalkit exists to prevent. Each is made in a copy of the project, and must fail a test there."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# The file under goalkit/, the text in it, what takes its place, and the file under tests/ that must notice.
MUTANTS = {
    "previews capped in characters": (
        "core/catalog.py",
        "truncate_utf8(text, limits.preview_bytes)",
        "text[: limits.preview_bytes]",
        "core/test_catalog.py",
    ),
    "no checkpoint when truncated": ("core/checkpoint.py", "catalog.truncated\n", "False\n", "core/test_checkpoint.py"),
    "the streak not reset when no checkpoint is due": (
        "core/endings.py",
        "_with_stall(goal, Stall())",
        "goal",
        "core/test_checkpoint.py",
    ),
    "the streak dropped in storage": (
        "stores/format/v3/state.py",
        "Table(Stall, streak=ZERO,",
        "Table(Stall, {'streak': 0},",
        "core/test_checkpoint.py",
    ),
    "a stall that ignores truncation": ("core/checkpoint.py", "if truncated and (", "if (", "core/test_checkpoint.py"),
    "a stall that ignores the claim cap": (
        "core/checkpoint.py",
        " or claim_count >= limits.claims",
        "",
        "core/test_checkpoint.py",
    ),
    "a stall under the claim cap": (
        "core/checkpoint.py",
        "claim_count >= limits.claims",
        "True",
        "core/test_checkpoint.py",
    ),
    "infeasible sent through the three-turn count": (
        "core/proposal.py",
        "return proposal.blocker_kind is not BlockerKind.REPEATED or",
        "return proposal.blocker_kind not in (BlockerKind.REPEATED, BlockerKind.INFEASIBLE) or",
        "core/test_proposal.py",
    ),
    "infeasible without its external fact": (
        "core/proposal.py",
        "if kind is BlockerKind.INFEASIBLE",
        "if False",
        "core/test_proposal.py",
    ),
    "infeasible without its policy for the verifier": (
        "core/proposal.py",
        " {INFEASIBLE_POLICY}",
        "",
        "core/test_request.py",
    ),
    "infeasible without its policy for the agent": (
        "tools/goal_tools.py",
        "call again. {INFEASIBLE_POLICY}",
        "call again.",
        "tools/test_goal_tools.py",
    ),
    "infeasible without its next step": (
        "core/stops.py",
        "if proposal.blocker_kind is BlockerKind.INFEASIBLE",
        "if False",
        "core/test_endings.py",
    ),
    "infeasible without its schema value": (
        "tools/goal_tools.py",
        "[*map(str, BlockerKind)]",
        "[*map(str, BlockerKind)][1:]",
        "tools/test_goal_tools.py",
    ),
    "the rewrite gate without its exception": (
        "context/rules/gate.py",
        "if replaces and count(block.summary) < count(replaces.summary):\n"
        "        return None\n"
        "    tokens = count(block.shown)\n"
        "    ceiling = max(block.range_tokens, count(replaces.shown))",
        "tokens = count(block.shown)\n    ceiling = block.range_tokens",
        "context/rules/test_gate.py",
    ),
    "a pass shown without its later failure": (
        "core/selection.py",
        "newest.get(number, number)",
        "number",
        "core/test_floods.py",
    ),
    "the newest facts not pinned": ("core/selection.py", ", *candidates.newest_facts", "", "core/test_floods.py"),
    "calls that share an id answered last first": (
        "core/pairing.py",
        "queue.append(",
        "queue.appendleft(",
        "core/test_pairing.py",
    ),
    "open calls forgotten by a failed turn": (
        "core/workers.py",
        "    if event.trouble or event.retry_after is not None:",
        "    state = evolve(state, open_calls=())\n    if event.trouble or event.retry_after is not None:",
        "core/test_pairing.py",
    ),
    "an unclosed marker that takes the user's words": (
        "core/marker.py",
        " + rest",
        " + rest.partition(OPENING)[0]",
        "core/test_marker.py",
    ),
    "a duration taken for progress": (
        "core/idleness.py",
        "draft.masked_fingerprint",
        "draft.fingerprint",
        "core/test_idleness.py",
    ),
    "an accept that skips a criterion": (
        "core/verification.py",
        "    if verdict.accepted:\n",
        "    if False:\n",
        "core/test_verification.py",
    ),
    "a late decision that counts": (
        "core/review.py",
        " and phase.review.id == event.review_id",
        "",
        "core/test_review.py",
    ),
}


@pytest.fixture
def copy(tmp_path):
    for folder in "goalkit", "goalkit_ext", "tests":
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    return tmp_path


def run_tests(copy, *files):
    options = ["-xq", "--tb=line", "--assert=plain", "-p", "tests.mutation.plugin"]
    environment = os.environ | {"PYTHONPATH": str(copy), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", *options, *(f"tests/{file}" for file in files)]
    return subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)


def test_each_mutant_still_fits_the_source():
    counts = {
        name: (ROOT / "goalkit" / file).read_text("utf-8").count(old) for name, (file, old, *_) in MUTANTS.items()
    }
    assert [name for name, count in counts.items() if count != 1] == [], "The source has changed: spell these anew."


@pytest.mark.optin
def test_the_copy_passes_as_it_is(copy):
    done = run_tests(copy, *{tests for *_, tests in MUTANTS.values()})
    assert done.returncode == pytest.ExitCode.OK, done.stdout


@pytest.mark.optin
@pytest.mark.parametrize("name", MUTANTS)
def test_a_named_mutant_fails_a_test(name, copy):
    file, old, new, tests = MUTANTS[name]
    path = copy / "goalkit" / file
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    done = run_tests(copy, tests)
    # A mutant that cannot be imported, or that merely crashes, would show nothing about the rule.
    assert done.returncode == pytest.ExitCode.TESTS_FAILED, done.stdout
    assert f"{copy / 'tests'}{os.sep}" in done.stdout, "It failed in the product, not at a test's own line."
