"""One conversation's goal, taken from turn to turn. This performs what `rules` decides."""

import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, assert_never

from attrs import field, frozen

from goalkit.coding_agents.events import Spent
from goalkit.coding_agents.hooks import BlockStop, HookAnswer, Payload, Proceed, Stopping, ToolUsed
from goalkit.coding_agents.saved import SavedConversation
from goalkit.coding_agents.shell_route import READ_BACK_TOOL
from goalkit.coding_agents.table import coding_agent
from goalkit.core.goal import Status
from goalkit.core.usage import Usage
from goalkit.errors import GoalkitError, StaleTurnError
from goalkit.providers.errors import read_error
from goalkit.runtime.supervision import sit_out_wait
from goalkit.runtime.sync import Runtime, Turn
from goalkit.supervise import relay
from goalkit.supervise.environment import RELAY_BY_HOOK, RELAY_VARIABLE, TURN_VARIABLE, write_launcher
from goalkit.supervise.hooks import rules, spool, wording
from goalkit.supervise.hooks.rules import AfterTool, AfterTurn, AtStop
from goalkit.supervise.hooks.settings import InstalledHooks
from goalkit.supervise.hooks.state import ConversationFolder, Notes, read_notes
from goalkit.supervise.location import put_file, worktree_of
from goalkit.supervise.program import Failure, Finished, ProgramExit

if TYPE_CHECKING:
    from goalkit.supervise.rules.starting import BudgetFlags
    from goalkit.supervise.supervisor import Supervisor


@frozen
class Installation:
    """What the user chose at `hook install`. `load` is slow, and may run only if `fingerprint` is the goal's.

    It is given the folder in which the agent works. `variables` lead from the agent's shell to this goal.
    """

    project: Path
    store_file: Path | None
    fingerprint: str
    load: "Callable[[Path], tuple[Supervisor, BudgetFlags]]"
    variables: Mapping[str, str] = field(repr=False)

    def folder_at(self, cwd: Path) -> Path | None:
        """The project's folder in the worktree that holds `cwd`; or None if `cwd` is somewhere else."""
        project, ours, theirs = self.project.resolve(), worktree_of(self.project), worktree_of(cwd)
        if ours and theirs and ours.common == theirs.common:
            return theirs.top / project.relative_to(ours.top)
        return project if cwd.resolve().is_relative_to(project) else None


class SettingsChangedError(GoalkitError):
    """The agent may have edited the hook's flags or the goal file, to choose its own check."""

    code = "settings_changed"


class HookConversation:
    """`runtime` has no verifier. It serves all but the start and the end of a turn, which need the `supervisor`."""

    def __init__(self, runtime: Runtime, installation: Installation, payload: Payload) -> None:
        self.runtime, self.installation, self.payload = runtime, installation, payload
        self.folder = ConversationFolder(installation.project, runtime.key)
        self.format, self.agent = self.folder.format, coding_agent(self.folder.format.name)
        self.hooks = InstalledHooks(installation.project, self.format)

    def notes(self) -> AbstractContextManager[Notes]:
        return self.folder.editing_notes(self.runtime)

    @property
    def status(self) -> Status | None:
        return goal.status if (goal := self.runtime.goal) else None

    @cached_property
    def working_folder(self) -> Path:
        """It follows the agent from one worktree to another, and stays put when the agent leaves the repository."""
        here = self.payload.folder and self.installation.folder_at(self.payload.folder)
        last = read_notes(self.runtime).folder
        return here or (Path(last) if last and os.path.isdir(last) else self.installation.project)

    @cached_property
    def loaded(self) -> "tuple[Supervisor, BudgetFlags]":
        return self.installation.load(self.working_folder)

    @property
    def supervisor(self) -> "Supervisor":
        if read_notes(self.runtime).settings != self.installation.fingerprint:
            raise SettingsChangedError(wording.SETTINGS_CHANGED)
        return self.loaded[0]

    def accept_settings(self) -> None:
        """The user has chosen the hook's flags and the goal file as they are now."""
        self.folder.create()
        self.hooks.copy_into(self.folder.path)
        with self.notes() as notes:
            notes.settings = self.installation.fingerprint

    def go_on(self, notice: str = "", *, with_guide: bool = False) -> Proceed:
        """The user's prompt has set the agent to work, in the open turn or in a new one."""
        was_open = self.runtime.current_turn() is not None
        if (turn := self._turn()) is None:
            return self.let_stop()
        with self.notes() as notes:
            notes.holds, notes.said_chars = 0, 0
            if not (was_open and notes.transcript == str(self.payload.transcript)):
                self._new_usage(notes)  # what was spent between turns was not for the goal
        notices = notice, wording.PLAN_MODE * self.payload.is_plan_mode
        return Proceed("\n".join(filter(None, notices)), self._context(turn, with_guide=with_guide))

    def after_tool(self, used: ToolUsed) -> Proceed:
        self.folder.take_in(self.runtime, used)
        reads_the_goal = used.call.tool in ("get_goal", READ_BACK_TOOL)
        texts = relay.answer_printed(self.runtime, used.result.content) if reads_the_goal else []
        if turn := self.runtime.current_turn():
            self.count_tokens(turn)
        if turn and not used.result.agent:
            with suppress(StaleTurnError):
                texts += map(wording.user_said, turn.new_user_messages())
        action = rules.after_tool(
            self.status,
            is_working=read_notes(self.runtime).is_working,
            should_stop=bool(turn and turn.should_stop),
            is_subagent=bool(used.result.agent),
        )
        last_line = {AfterTool.STOP_WORKING: wording.STOP_WORKING, AfterTool.END_TURN: wording.END_TURN}.get(action, "")
        contexts = [self._fitted("\n".join(texts), last_line) if texts or last_line else ""]
        if self.status is None:
            return Proceed(self.let_stop().notice, contexts[0])
        if not used.result.agent and self._was_compacted():
            contexts.append(self.reminder())
        return Proceed(context="\n".join(filter(None, contexts)))

    def at_stop(self, stop: Stopping) -> HookAnswer:
        turn = self.runtime.current_turn()
        with self.notes() as notes:
            notes.scheduled = []
            notes.note_scheduled(stop.scheduled_prompts)
            words = notes.new_words(stop.words) if self.format.repeats_words else stop.words
        if turn:
            self.count_tokens(turn)
            with suppress(StaleTurnError):
                turn.record_assistant(words)
        action = rules.at_stop(
            self.status,
            is_working=notes.is_working,
            is_plan_mode=self.payload.is_plan_mode,
            has_background_work=stop.has_background_work,
            should_stop=bool(turn and turn.should_stop),
        )
        match action:
            case AtStop.IGNORE:
                return Proceed()
            case AtStop.REPORT:
                return self.let_stop()
            case AtStop.AWAIT_PLAN | AtStop.AWAIT_BACKGROUND:
                with self.notes() as notes:
                    notes.holds = 0
                return Proceed(wording.PLAN_MODE if action is AtStop.AWAIT_PLAN else wording.BACKGROUND_WORK)
            case AtStop.END_TURN:
                self._end_turn(Finished(words))
                return self._block_or_let_stop()
            case _:
                assert_never(action)

    def after_failure(self, reason: str) -> Proceed:
        """The agent has stopped on its provider's error, and no answer of a hook can start it again."""
        if turn := self.runtime.current_turn():
            self.count_tokens(turn)
            self._end_turn(Failure(reason, read_error(reason)))
        return Proceed()

    def let_stop(self) -> Proceed:
        """Tell the user where the goal stands. Once it is over, the conversation's hooks cost nothing again."""
        if self.status in (None, Status.COMPLETE):
            self.folder.remove()
        else:
            with self.notes() as notes:
                notes.is_working = False
        return Proceed(wording.report(self.runtime))

    def reminder(self) -> str:
        """What the model needs once its history has been compacted."""
        turn = self.runtime.current_turn()
        return self._context(turn, with_guide=True) if turn else ""

    def count_tokens(self, turn: Turn) -> None:
        """Charge the turn for what the transcript has gained. A turn that was just voided is charged too."""
        with self.notes() as notes:
            for usage in self._new_usage(notes):
                with suppress(StaleTurnError):
                    turn.spend(usage)

    def _end_turn(self, program_exit: ProgramExit) -> None:
        if (turn := self.runtime.current_turn()) is None:
            return
        if self.hooks.put_back(self.folder.path):
            self.supervisor.display.warning(wording.settings_put_back(self.format.settings_files[0]))
        with suppress(StaleTurnError):
            supervised = self.supervisor.runtime.current_turn()
            if supervised is not None and supervised.id == turn.id:
                self.supervisor.after_work(supervised, program_exit)
                supervised.finish()

    def _block_or_let_stop(self) -> HookAnswer:
        most_blocks = self.format.most_blocks(os.environ, self.installation.project)
        while True:
            if (goal := self.runtime.goal) and goal.status is Status.ACTIVE:
                sit_out_wait(self.supervisor.runtime)
            action = rules.after_turn(self.status, read_notes(self.runtime).holds, most_blocks)
            if action is AfterTurn.PAUSE_AT_CAP:
                reason = wording.cap_reached(self.agent.title, most_blocks or 0, self.format.cap_advice)
                self.runtime.pause(reason=reason, by="goalkit")
            if action is not AfterTurn.BLOCK:
                return self.let_stop()
            if turn := self._turn():  # or else a verdict that was put off has stopped the goal, or it waits
                break
        with self.notes() as notes:
            notes.holds += 1
        prompt = wording.short_prompt(
            turn, self.supervisor.prompt_notes(self._launcher, most_bytes=wording.SHORT_BYTES)
        )
        notice = wording.NOT_MET + wording.UNSEEN_PLAN_MODE * (not self.format.reports_plan_mode)
        return BlockStop(self._fitted(prompt, wording.short_guide(self._launcher)), notice)

    def _turn(self) -> Turn | None:
        """The open turn or a new one, in which the agent now works."""
        if (turn := self.runtime.current_turn()) is None:
            self.supervisor.before_work()
            # Only this conversation works on the goal, so a verdict in flight belongs to a hook that was killed.
            turn = self.supervisor.runtime.begin_turn(takeover=True)
        if turn is not None:
            route = {TURN_VARIABLE: turn.id, RELAY_VARIABLE: RELAY_BY_HOOK}
            write_launcher(self._launcher, {**self.installation.variables, **route})
            with self.notes() as notes:
                notes.is_working, notes.project = True, str(self.installation.project)
                notes.folder = str(self.working_folder)
            self.folder.take_in(self.runtime)
        return turn

    @property
    def _launcher(self) -> Path:
        return self.folder.path / "goalkit"

    def _context(self, turn: Turn, *, with_guide: bool) -> str:
        if not with_guide:
            return self._fitted(wording.unmarked_body(turn.prompt), wording.short_guide(self._launcher))
        texts = turn.prompt, self.supervisor.prompt_notes(self._launcher, most_bytes=2 * wording.SHORT_BYTES)
        return self._fitted("\n".join(map(wording.unmarked_body, texts)), wording.guide(self._launcher, turn))

    def _fitted(self, text: str, ending: str) -> str:
        """`text` and `ending`, marked as goalkit's. If the agent would cut that, the whole text goes into a file."""
        if (fitted := wording.fitted(text, ending, self.format.context_bytes)) is not None:
            return fitted
        put_file(path := self.folder.path / "message.txt", text.encode(errors="replace"))
        return wording.cut_to_fit(text, ending, self.format.context_bytes, path)

    def _was_compacted(self) -> bool:
        path, mark = self.payload.transcript, self.format.compaction_mark
        if not (mark and path and path.exists()):
            return False
        with self.notes() as notes:
            offset, notes.compaction_offset = notes.compaction_offset, path.stat().st_size
        return spool.has_gained(str(path), offset, mark)

    def _new_usage(self, notes: Notes) -> list[Usage]:
        """What the agent and its sub-agents have spent since the last look, as one sum for each model."""
        if (path := self.payload.transcript) is None:
            return []
        saved = SavedConversation(self.agent, path, notes.cursor if notes.transcript == str(path) else None)
        sums: dict[str | None, Usage] = {}
        for usage in (event.usage for event in saved.read() if isinstance(event, Spent)):
            sums[usage.model] = sums[usage.model] + usage if usage.model in sums else usage
        notes.transcript, notes.cursor = str(path), saved.cursor
        return [*sums.values()]


def permit_spooling(runtime: Runtime, project: Path, store_file: Path, stamp: list[list[int]]) -> None:
    """Let tool calls be spooled while the store keeps this `stamp`. Take that before `runtime` reads the goal."""
    folder, goal, turn, notes = (
        ConversationFolder(project, runtime.key),
        runtime.goal,
        runtime.current_turn(),
        read_notes(runtime),
    )
    should_stop = bool(turn and turn.should_stop)
    action = rules.after_tool(
        goal.status if goal else None, is_working=notes.is_working, should_stop=should_stop, is_subagent=False
    )
    if goal is None or action is not AfterTool.NOTHING or not folder.path.is_dir():
        return
    calls, seconds = rules.permit_for(goal.budget, goal.tokens_used, goal.usage.usd or 0.0)
    mark, now = folder.format.compaction_mark, time.time()
    permit = {
        "goal": goal.id if notes.is_working else "",
        "store": str(store_file),
        "stamp": stamp,
        "calls": calls,
        "since": now,
        "until": now + seconds,
        "events": folder.format.tool_events,
        "words": [relay.PRINTED_PREFIX],
        "watch": [notes.transcript, notes.compaction_offset, mark] if mark else None,
    }
    put_file(folder.path / spool.PERMIT_NAME, json.dumps(permit).encode())
