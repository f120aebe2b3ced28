"""One call of a hook that may concern a goal. `hook_entry` hands over to this."""

import hashlib
import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import evolve

from goalkit.cli import terminal
from goalkit.cli.location import GoalLocation
from goalkit.core.budget import Budget
from goalkit.errors import GoalkitError
from goalkit.runtime.sync import Runtime
from goalkit.secrets import secret_hider
from goalkit.stores.base import Store
from goalkit.supervise.display import Display
from goalkit.supervise.environment import KEY_VARIABLE, STORE_VARIABLE
from goalkit.supervise.hooks.agents import AGENTS, Agent
from goalkit.supervise.hooks.answers import Answer, Hold, Proceed, Reply, answer_json
from goalkit.supervise.hooks.commands import NewGoal, command_in
from goalkit.supervise.hooks.conversation import Conversation, Installation
from goalkit.supervise.hooks.goal_folder import GoalFolder
from goalkit.supervise.hooks.payloads import Payload, Prompted, read_payload
from goalkit.supervise.hooks.responses import respond
from goalkit.supervise.hooks.tool_results import prose_tools

if TYPE_CHECKING:
    from goalkit.supervise.supervisor import Supervisor


class _Warnings(Display, logging.Handler):
    """Collects what `goalkit run` would print as warnings."""

    def __init__(self) -> None:
        logging.Handler.__init__(self, logging.WARNING)
        self.texts: list[str] = []

    def warning(self, text: str) -> None:
        self.texts.append(text)

    def emit(self, record: logging.LogRecord) -> None:
        self.warning(record.getMessage())


def answer_hook(agent_name: str, project: str, flags: list[str], data: bytes) -> dict[str, object]:
    """The JSON for the agent. If goalkit fails, the agent may stop, and the user is told why."""
    agent, warnings = AGENTS[agent_name], _Warnings()
    payload, is_command = None, False
    logging.getLogger("goalkit").addHandler(warnings)
    try:
        payload = read_payload(agent, data)
        is_command = isinstance(payload.event, Prompted) and command_in(payload.event.text) is not None
        answer = _answer(agent, Path(project), flags, payload, warnings)
    except Exception as error:
        cause = str(error) if isinstance(error, GoalkitError | OSError) else repr(error)
        # Otherwise the agent would set to work on a goal that nothing holds it to.
        answer = Reply(f"goalkit failed: {cause}") if is_command else Proceed(_failure(cause))
    finally:
        logging.getLogger("goalkit").removeHandler(warnings)
    return answer_json(_for_a_terminal(answer, warnings.texts), payload.event_name if payload else "")


def _failure(cause: str) -> str:
    return f"goalkit failed, and the goal is not complete: {cause}\nFix the cause, and type `goalkit: resume`."


def _answer(agent: Agent, project: Path, flags: list[str], payload: Payload, warnings: Display) -> Answer:
    key = agent.key(payload.session)
    command = command_in(payload.event.text) if isinstance(payload.event, Prompted) else None
    if payload.event is None or not (command or GoalFolder(project, key).exists()):
        return Proceed()
    starts_goal = isinstance(command, NewGoal)
    if starts_goal and payload.folder and not payload.folder.resolve().is_relative_to(project.resolve()):
        raise GoalkitError(f"These hooks were installed for {project}. Run `goalkit hook install` here.")
    os.chdir(project)
    location = GoalLocation(_value(flags, "--store") or os.environ.get(STORE_VARIABLE, ""), key)
    with location.open(create=starts_goal) as store:
        # A URL from the environment may hold a password, and the agent's shell inherits it anyway.
        is_inherited = location.file is None and not _value(flags, "--store")
        installation = Installation(
            project,
            _fingerprint(flags),
            lambda: _load(store, location, flags, warnings),
            {KEY_VARIABLE: key} | ({} if is_inherited else {STORE_VARIABLE: location.target}),
        )
        runtime = Runtime(store, key, prose_tools=prose_tools(agent), redact=secret_hider(os.environ))
        return respond(Conversation(agent, runtime, installation, payload.transcript), payload.event)


def _value(flags: list[str], name: str) -> str | None:
    return next((flag.partition("=")[2] for flag in reversed(flags) if flag.startswith(f"{name}=")), None)


def _fingerprint(flags: list[str]) -> str:
    name = _value(flags, "--file")
    goal_file = Path(name).read_bytes() if name and os.path.isfile(name) else b""
    return hashlib.sha256(ascii(flags).encode() + goal_file).hexdigest()


def _load(store: Store, location: GoalLocation, flags: list[str], display: Display) -> "tuple[Supervisor, Budget]":
    # Imported here, since the hook of each tool call has no use for the workspace, the guard or the verifiers.
    from goalkit.cli.hook_flags import parsed_flags
    from goalkit.cli.options import budget_from
    from goalkit.cli.requirement_flags import limits_from, requirements_from
    from goalkit.supervise.supervisor import Supervisor

    arguments = parsed_flags(flags)
    requirements, limits = requirements_from(arguments), limits_from(arguments)
    supervisor = Supervisor(
        store, location.key, requirements, folder=Path.cwd(), limits=limits, store_file=location.file
    )
    supervisor.display = display
    budget = (requirements.file and requirements.file.budget) or Budget()
    return supervisor, budget_from(arguments, budget) or budget


def _for_a_terminal(answer: Answer, warnings: list[str]) -> Answer:
    """`answer` with the warnings added, and with nothing that the agent's terminal would obey."""

    def shown(text: str) -> str:
        lines = [text, *(f"goalkit: warning: {warning}" for warning in dict.fromkeys(warnings))]
        return terminal.visible("\n".join(filter(None, lines)))

    if isinstance(answer, Reply):
        return Reply(shown(answer.text))
    if isinstance(answer, Hold):
        return Hold(terminal.inert(answer.prompt), shown(answer.notice))
    return evolve(answer, notice=shown(answer.notice))
