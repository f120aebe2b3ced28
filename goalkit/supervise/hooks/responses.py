"""The answer to each event of a hook."""

from contextlib import suppress
from typing import assert_never

from goalkit.coding_agents.reader import object_at, string
from goalkit.core.goal import Goal, Status
from goalkit.errors import StaleTurnError, TransitionError
from goalkit.supervise.hooks import steering, wording
from goalkit.supervise.hooks.agents import CLAUDE, GEMINI
from goalkit.supervise.hooks.answers import Answer, Proceed, Reply
from goalkit.supervise.hooks.commands import NewGoal, command_in
from goalkit.supervise.hooks.conversation import Conversation, SettingsChangedError
from goalkit.supervise.hooks.notes import read_notes
from goalkit.supervise.hooks.payloads import (
    Compacted,
    Event,
    Prompted,
    RequestFailed,
    SessionOpened,
    Stopping,
    ToolUsed,
)
from goalkit.supervise.hooks.tool_results import read_tool_use
from goalkit.supervise.hooks.transcripts import gemini_compaction
from goalkit.supervise.program import Crashed, Finished

_SCHEDULING_TOOLS = "CronCreate", "ScheduleWakeup"


def respond(conversation: Conversation, event: Event) -> Answer:
    try:
        return _respond(conversation, event)
    except SettingsChangedError as error:
        with suppress(TransitionError):  # the user has just stopped it
            conversation.runtime.pause(reason=str(error), by="goalkit")
        return conversation.let_stop()


def _respond(conversation: Conversation, event: Event) -> Answer:
    goal = conversation.runtime.goal
    if isinstance(event, Prompted):
        return _on_prompt(conversation, goal, event)
    if isinstance(event, ToolUsed):
        return _on_tool(conversation, goal, event)
    if goal is None or goal.status is Status.COMPLETE:  # by a command in another terminal
        return conversation.let_stop()
    match event:
        case SessionOpened():
            # No context: Gemini CLI would lose the user's next prompt with it. That prompt brings the objective.
            return Proceed(wording.full_report(goal, conversation.runtime.key))
        case Compacted():
            return Proceed(context=_reminder(conversation))
        case RequestFailed(reason):
            conversation.end_turn(Crashed(reason))
            return Proceed()
        case Stopping(words, scheduled_prompts):
            with conversation.notes() as notes:
                notes.scheduled = []
                notes.note_scheduled(scheduled_prompts)
            if goal.status is not Status.ACTIVE and not notes.is_working:
                return Proceed()
            conversation.end_turn(Finished(words))
            return conversation.hold_or_let_stop()
        case _:
            assert_never(event)


def _on_prompt(conversation: Conversation, goal: Goal | None, prompt: Prompted) -> Answer:
    command = command_in(prompt.text)
    if not prompt.is_vouched_for or read_notes(conversation.runtime).was_scheduled(prompt.text):
        return Reply(wording.not_the_users(conversation.agent)) if command else Proceed()
    if isinstance(command, NewGoal):
        return steering.on_new_goal(conversation, goal, command)
    if goal is not None and goal.status is not Status.COMPLETE:
        conversation.folder.create()  # if the hooks were uninstalled meanwhile, it is gone
        if command is None:
            return steering.on_words(conversation, goal, prompt.text)
    return conversation.let_stop() if command is None else steering.on_command(conversation, goal, command)


def _on_tool(conversation: Conversation, goal: Goal | None, event: ToolUsed) -> Answer:
    if goal is None:
        return Proceed(conversation.let_stop().notice, wording.STOP_WORKING)
    agent, transcript = conversation.agent, conversation.transcript
    call, result = read_tool_use(agent, event.fields, transcript)
    if turn := conversation.runtime.current_turn():
        with suppress(StaleTurnError):
            turn.record_tool(
                call.tool, result.content, arguments=call.arguments, failed=result.failed, agent=result.agent
            )
        conversation.count_tokens(turn)
    was_compacted = False
    with conversation.notes() as notes:
        if agent is CLAUDE and call.tool in _SCHEDULING_TOOLS:
            notes.note_scheduled([string(object_at(event.fields, "tool_input").get("prompt"))])
        if result.agent:
            return Proceed()
        if agent.cap and agent.cap.is_reset_by_tools:
            notes.holds = 0
        if agent is GEMINI and transcript:
            was_compacted, notes.compaction_offset = gemini_compaction(transcript, notes.compaction_offset)
    if goal.status is not Status.ACTIVE and notes.is_working:  # by a command in another terminal
        return Proceed(context=wording.STOP_WORKING)
    if turn and turn.should_stop:
        return Proceed(context=wording.END_TURN)
    return Proceed(context=_reminder(conversation) if was_compacted else "")


def _reminder(conversation: Conversation) -> str:
    turn = conversation.runtime.current_turn()
    return wording.turn_prompt(turn, conversation.folder.launcher, with_tools=True) if turn else ""
