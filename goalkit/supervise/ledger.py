"""What the supervisor keeps with a goal, so that any process can carry on, and a report can be written afterwards.

None of it is evidence, and the goal's tools cannot read it. All text in it is already redacted.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

import msgspec
from attrs import field, frozen

from goalkit.errors import GoalkitError
from goalkit.runtime.attachments import attach, attachment, last_attachment
from goalkit.runtime.sync import Runtime
from goalkit.supervise.rules.checks import CheckRun
from goalkit.supervise.rules.finish import GuardMode, SinceLastEdit
from goalkit.supervise.rules.turns import TurnRecord

_Value = TypeVar("_Value")


@frozen(kw_only=True)
class Baseline:
    """Where and on which terms the goal began, and how each check did before the work.

    `agreed` is None until the checks have run, and so long are the first runs of the goal before kept as
    `earlier_runs`. A goal that goalkit 0.1 worked on has no runs from before the work, so it `trusts_checks`.
    """

    folder: str
    root: str
    guard_mode: GuardMode
    goal_file: str | None = None
    agreed: Mapping[str, str] | None = None
    first_runs: Mapping[str, CheckRun] = field(factory=dict)
    earlier_runs: Mapping[str, CheckRun] = field(factory=dict)
    trusts_checks: bool = False


@frozen(kw_only=True)
class Progress:
    """`discarded` names the user's uncommitted files that the agent threw away. `held_out` is for the user alone."""

    turns: Sequence[TurnRecord] = ()
    agent_is_working: bool = False
    changed_files: bool = False
    since_last_edit: SinceLastEdit = SinceLastEdit()
    flaky: Sequence[str] = ()
    discarded: Sequence[str] = ()
    held_out: str = ""


@frozen(kw_only=True)
class Proof:
    """What stands behind the last finish that was accepted, or put to a person.

    `tree` is what the agent left, and `checked_tree` has what the checks then wrote. `suspects` are the paths that
    differ from `original_tree`, the most suspect first. What went from failing to passing is `fixed`.
    """

    turn: int
    original_tree: str
    tree: str
    checked_tree: str
    suspects: Sequence[str]
    fixed_checks: Sequence[str]
    fixed_tests: Sequence[str]
    trusted_checks: bool
    judge: str | None
    needs_person: bool


@frozen
class _Page(Generic[_Value]):
    """One attachment. It is the standard library's JSON, which can carry a file name that is not UTF-8."""

    name: str
    type: type[_Value]

    def read(self, runtime: Runtime) -> _Value | None:
        return self._decoded(attachment(runtime.store, runtime.key, self.name))

    def read_last(self, runtime: Runtime) -> _Value | None:
        """The page of this goal or, until this goal writes its own, that of an earlier one."""
        found = last_attachment(runtime.store, runtime.key, self.name)
        with suppress(GoalkitError):  # a damaged page must not keep a new goal from starting
            return self._decoded(found.text) if found else None
        return None

    def write(self, runtime: Runtime, value: _Value) -> None:
        text = json.dumps(msgspec.to_builtins(value, order="deterministic"), separators=(",", ":"))
        if attachment(runtime.store, runtime.key, self.name) != text:
            attach(runtime.store, runtime.key, self.name, text)

    def _decoded(self, text: str | None) -> _Value | None:
        try:
            return None if text is None else msgspec.convert(json.loads(text), self.type)
        except ValueError as error:
            raise GoalkitError(f"This goal's {self.name} is damaged. Start it anew, with --replace.") from error


BASELINE = _Page("baseline", Baseline)
PROGRESS = _Page("progress", Progress)
PROOF = _Page("proof", Proof)
WARNINGS = _Page("warnings", list[str])
