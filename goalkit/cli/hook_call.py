"""One call of a hook that must read the goal. `hook_entry` hands over to this."""

import hashlib
import logging
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, assert_never

from goalkit.cli import terminal
from goalkit.cli.location import GoalLocation
from goalkit.coding_agents.hooks import (
    BlockStop,
    Compacted,
    HookAnswer,
    HookEvent,
    HookFormat,
    Payload,
    Proceed,
    Prompted,
    ReplyToUser,
    RequestFailed,
    SessionOpened,
    Stopping,
    ToolUsed,
    answer_json,
    hook_format,
)
from goalkit.core.goal import Status
from goalkit.errors import GoalkitError, TransitionError
from goalkit.runtime.sync import Runtime
from goalkit.stores.base import Store
from goalkit.supervise.display import Display
from goalkit.supervise.environment import KEY_VARIABLE, STORE_VARIABLE, lack_of_room
from goalkit.supervise.hooks import spool, wording
from goalkit.supervise.hooks.conversation import HookConversation, Installation, SettingsChangedError, permit_spooling
from goalkit.supervise.hooks.prompts import at_prompt
from goalkit.supervise.hooks.rules import TypedVerb, command_in
from goalkit.supervise.hooks.settings import HELD_OUT_FLAG, InstalledHooks
from goalkit.supervise.hooks.state import ConversationFolder

if TYPE_CHECKING:
    from goalkit.supervise.rules.starting import BudgetFlags
    from goalkit.supervise.supervisor import Supervisor


class _Remarks(Display, logging.Handler):
    """Collects what `goalkit run` would print as notes and warnings."""

    def __init__(self) -> None:
        logging.Handler.__init__(self, logging.WARNING)
        self.lines: list[str] = []

    def note(self, label: str, text: str) -> None:
        self.lines.append(f"goalkit: {label}: {text}")

    def warning(self, text: str) -> None:
        self.note("warning", text)

    def emit(self, record: logging.LogRecord) -> None:
        self.warning(record.getMessage())


def answer_hook(agent: str, project: str, flags: list[str], data: bytes) -> dict[str, object]:
    """The JSON for the agent. If goalkit fails, the agent may stop, and the user is told why."""
    remarks, payload, is_command = _Remarks(), None, False
    logging.getLogger("goalkit").addHandler(remarks)
    try:
        payload = hook_format(agent).read(data)
        is_command = isinstance(payload.event, Prompted) and command_in(payload.event.text) is not None
        answer = _answer(hook_format(agent), Path(project), flags, payload, remarks)
    except Exception as error:
        cause = lack_of_room(error) or (str(error) if isinstance(error, GoalkitError | OSError) else repr(error))
        notice = f"goalkit failed, and the goal is not complete: {cause}\nFix the cause, and type `goalkit: resume`."
        # After a command, the agent would otherwise set to work on a goal that nothing holds it to.
        answer = ReplyToUser(f"goalkit: {cause}") if is_command else Proceed(notice)
    finally:
        logging.getLogger("goalkit").removeHandler(remarks)
    return answer_json(_for_a_terminal(answer, remarks.lines), payload.event_name if payload else "")


def _answer(format: HookFormat, project: Path, flags: list[str], payload: Payload, display: Display) -> HookAnswer:
    key, event = format.key(payload.session), payload.event
    command = command_in(event.text) if isinstance(event, Prompted) else None
    if event is None or not (command or ConversationFolder(project, key).path.is_dir()):
        return Proceed()
    if HELD_OUT_FLAG in flags:
        held_out = [f"--held-out={each}" for each in InstalledHooks(project, format).held_out()]
        flags = [flag for flag in flags if flag != HELD_OUT_FLAG] + held_out
    named = _value(flags, "--store")
    location = GoalLocation(named or os.environ.get(STORE_VARIABLE, ""), key, folder=project)
    with location.open(create=command is not None and command.verb is TypedVerb.START, tell=display.warning) as store:
        # A URL from the environment may hold a password, and the agent's shell inherits it anyway.
        variables = {KEY_VARIABLE: key} | ({STORE_VARIABLE: location.target} if named or location.file else {})
        load = partial(_load, store, location, flags, display)
        installation = Installation(project, location.file, _fingerprint(project, flags), load, variables)
        answer = _respond(HookConversation(Runtime(store, key), installation, payload), event)
    if (file := location.file) and isinstance(event, Prompted | ToolUsed | Stopping):
        stamp = spool.stamp_of(str(file))  # only now, because closing the store changes its files
        with suppress(GoalkitError, OSError), location.runtime(read_only=True) as runtime:
            permit_spooling(runtime, project, file, stamp)
    return answer


def _respond(conversation: HookConversation, event: HookEvent) -> HookAnswer:
    if conversation.status in (None, Status.COMPLETE) and not isinstance(event, Prompted | ToolUsed):
        return conversation.let_stop()  # a command in another terminal has ended it
    try:
        conversation.folder.take_in(conversation.runtime)
        match event:
            case SessionOpened():
                # With context here, one agent would lose the next prompt. That prompt brings the objective.
                return Proceed(wording.report(conversation.runtime, in_full=True))
            case Compacted():
                return Proceed(context=conversation.reminder())
            case Prompted():
                return at_prompt(conversation, event)
            case ToolUsed():
                return conversation.after_tool(event)
            case Stopping():
                return conversation.at_stop(event)
            case RequestFailed(reason):
                return conversation.after_failure(reason)
            case _:
                assert_never(event)
    except SettingsChangedError as error:
        with suppress(TransitionError):  # the user has just stopped it
            conversation.runtime.pause(reason=str(error), by="goalkit")
        return conversation.let_stop()


def _value(flags: list[str], name: str) -> str | None:
    return next((flag.partition("=")[2] for flag in reversed(flags) if flag.startswith(f"{name}=")), None)


def _fingerprint(project: Path, flags: list[str]) -> str:
    path = project / (_value(flags, "--file") or "")
    return hashlib.sha256(ascii(flags).encode() + (path.read_bytes() if path.is_file() else b"")).hexdigest()


def _load(
    store: Store, location: GoalLocation, flags: list[str], display: Display, folder: Path
) -> "tuple[Supervisor, BudgetFlags]":
    # These are imported here, since only the start and the end of a turn need the workspace, the guard and the judges.
    from goalkit.cli.commands.hook import parsed_flags
    from goalkit.cli.options import budget_flags
    from goalkit.cli.requirement_flags import limits_from, requirements_from
    from goalkit.supervise.supervisor import Supervisor

    os.chdir(folder)
    arguments = parsed_flags(flags)
    if arguments.file and folder != location.folder:  # another worktree may lack the file, or have another
        arguments.file = str(location.folder / arguments.file)
    # `hook install` has vetted the flags' checks, and the start of a goal has vetted those of its file.
    goal, agent = Runtime(store, location.key).goal, location.key.partition("-")[0]
    is_accepted = not arguments.file or bool(goal and goal.status is not Status.COMPLETE)
    requirements = requirements_from(arguments, folder=folder, agent=agent, is_accepted=is_accepted)
    limits = limits_from(arguments)
    supervisor = Supervisor(
        store, location.key, requirements, folder=folder, display=display, limits=limits, store_file=location.file
    )
    return supervisor, budget_flags(arguments)


def _for_a_terminal(answer: HookAnswer, remarks: list[str]) -> HookAnswer:
    """`answer` with the remarks added, and with nothing that the agent's terminal would obey."""

    def shown(text: str) -> str:
        return terminal.visible("\n".join(filter(None, [text, *dict.fromkeys(remarks)])))

    if isinstance(answer, ReplyToUser):
        return ReplyToUser(shown(answer.text))
    if isinstance(answer, BlockStop):
        return BlockStop(terminal.inert(answer.prompt), shown(answer.notice))
    return Proceed(shown(answer.notice), answer.context)
