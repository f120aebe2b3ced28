"""The mistakes that goalkit exists to prevent. Each is made in a copy of the project, and must fail a test there."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.optin

ROOT = Path(__file__).parents[2]
TESTS = ["tests/core", "tests/blocks", "tests/wire/test_tools.py"]

# The file under goalkit/, the text in it, and what takes its place.
MUTANTS = {
    "previews capped in characters": (
        "core/catalog.py",
        "truncate_utf8(text, limits.preview_bytes)",
        "text[: limits.preview_bytes]",
    ),
    "no checkpoint when truncated": ("core/checkpoint.py", "catalog.truncated\n", "False\n"),
    "the streak not raised": ("core/checkpoint.py", "return streak + 1", "return streak"),
    "the streak not reset by a relieving checkpoint": ("core/checkpoint.py", "return 0", "return streak"),
    "the streak not reset when no checkpoint is due": ("core/endings.py", "_with_stall(pursuit, Stall())", "pursuit"),
    "the streak reset by a checkpointer error": (
        "core/endings.py",
        "_close(state, pursuit, turn, event.at, limits).after(note)",
        "_close(state, _with_stall(pursuit, Stall()), turn, event.at, limits).after(note)",
    ),
    "the streak dropped in storage": (
        "wire/stored.py",
        "    return converter\n",
        "    from goalkit.core.checkpoint import Stall\n"
        "    converter.register_unstructure_hook(Stall, lambda stall: {'problem': stall.problem})\n"
        "    return converter\n",
    ),
    "the streak kept by an edit": ("core/commands.py", "evolve(pursuit.streaks, stall=Stall())", "pursuit.streaks"),
    "the streak compared with >": ("core/endings.py", ">= limits.checkpoint_stalls", "> limits.checkpoint_stalls"),
    "a stall that ignores truncation": ("core/checkpoint.py", "if truncated and (", "if ("),
    "a stall that ignores the claim cap": ("core/checkpoint.py", " or claim_count >= limits.claims", ""),
    "a stall under the claim cap": ("core/checkpoint.py", "claim_count >= limits.claims", "True"),
    "infeasible sent through the three-turn count": (
        "core/proposal.py",
        "return proposal.blocker_kind is not BlockerKind.REPEATED or",
        "return proposal.blocker_kind not in (BlockerKind.REPEATED, BlockerKind.INFEASIBLE) or",
    ),
    "infeasible without its external fact": ("core/proposal.py", "if kind is BlockerKind.INFEASIBLE", "if False"),
    "infeasible without its policy for the verifier": ("core/proposal.py", " {INFEASIBLE_POLICY}", ""),
    "infeasible without its policy for the agent": ("wire/tools.py", "shows it. {INFEASIBLE_POLICY}", "shows it."),
    "infeasible without its next step": ("core/endings.py", "if kind is BlockerKind.INFEASIBLE", "if False"),
    "infeasible without its schema value": (
        "wire/tools.py",
        "[*map(str, BlockerKind)]",
        "[*map(str, BlockerKind)][1:]",
    ),
    "the rewrite gate without its exception": (
        "blocks/gate.py",
        "if replaces and count(block.summary) < count(replaces.summary):\n        return None\n"
        "    tokens = count(block.shown)\n    ceiling = max(block.range_tokens, count(replaces.shown))",
        "tokens = count(block.shown)\n    ceiling = block.range_tokens",
    ),
}


@pytest.fixture
def copy(tmp_path):
    for folder in "goalkit", "goalkit_ext", "tests":
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    return tmp_path


def run_tests(copy):
    options = ["-xq", "--tb=line", "--assert=plain", "-p", "tests.mutation.plugin"]
    environment = os.environ | {"PYTHONPATH": str(copy), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", *options, *TESTS]
    return subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)


def test_the_copy_passes_as_it_is(copy):
    done = run_tests(copy)
    assert done.returncode == pytest.ExitCode.OK, done.stdout


@pytest.mark.parametrize("name", MUTANTS)
def test_a_named_mutant_fails_a_test(name, copy):
    file, old, new = MUTANTS[name]
    path = copy / "goalkit" / file
    source = path.read_text("utf-8")
    assert source.count(old) == 1, "The source has changed: spell the mutant anew."
    path.write_text(source.replace(old, new), "utf-8")
    done = run_tests(copy)
    # A mutant that cannot be imported, or that merely crashes, would show nothing about the rule.
    assert done.returncode == pytest.ExitCode.TESTS_FAILED, done.stdout
    assert "AssertionError" in done.stdout
    print(name, *(line for line in done.stdout.splitlines() if line.startswith("FAILED")))
