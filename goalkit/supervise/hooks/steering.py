"""What the user's prompt does to the goal."""

from typing import assert_never

from goalkit.core.goal import Goal, Status
from goalkit.supervise.goal_warnings import kept_warnings
from goalkit.supervise.hooks import wording
from goalkit.supervise.hooks.answers import Answer, Proceed, Reply
from goalkit.supervise.hooks.commands import Command, NewGoal
from goalkit.supervise.hooks.conversation import Conversation

_REJECTED = "The user rejected the work, and gave no reason. Check it against the objective, or ask what is wrong."


def on_words(conversation: Conversation, goal: Goal, text: str) -> Answer:
    """An ordinary prompt is evidence of what the user wants. It withdraws a review, and resumes nothing else."""
    runtime = conversation.runtime
    if turn := runtime.current_turn():
        turn.record_user(text)
    else:
        runtime.record_user(text)
    now = runtime.goal
    return conversation.go_on(with_tools=bool(goal.review)) if now and now.status is Status.ACTIVE else Proceed()


def on_new_goal(conversation: Conversation, goal: Goal | None, request: NewGoal) -> Answer:
    if goal is not None and goal.status is not Status.COMPLETE:
        is_repeat = goal.status is Status.ACTIVE and request.objective == goal.objective
        return _resume(conversation, goal) if is_repeat else Reply(wording.unfinished(goal))
    supervisor, budget = conversation.installation.load()
    requirements = supervisor.requirements
    objective = request.objective or (requirements.file and requirements.file.objective)
    if not objective:
        return Reply(wording.HELP)
    supervisor.runtime.next_goal(objective, budget=budget, criteria=requirements.criteria_texts)
    _accept_settings(conversation)
    return conversation.go_on("goalkit: the goal is set. The agent works until it is met.", with_tools=True)


def on_command(conversation: Conversation, goal: Goal | None, command: Command) -> Answer:
    runtime = conversation.runtime
    if command is Command.HELP:
        return Reply(wording.HELP)
    if goal is None:
        return Reply(wording.NO_GOAL)
    match command:
        case Command.STATUS:
            return Reply(wording.full_report(goal, runtime.key, kept_warnings(runtime)))
        case Command.PAUSE:
            if turn := runtime.current_turn():
                conversation.count_tokens(turn)
            if goal.status is Status.ACTIVE:
                runtime.pause()
        case Command.CLEAR:
            runtime.clear()
            conversation.folder.remove()
            return Reply("goalkit: the goal is cleared.")
        case Command.RESUME:
            if not goal.review and goal.status is not Status.COMPLETE:
                return _resume(conversation, goal)
        case Command.APPROVE | Command.REJECT:
            if goal.review is None:
                return Reply(f"Nothing awaits your review.\n{wording.report(goal)}")
            if command is Command.REJECT:
                runtime.decide(goal.review.id, accepted=False, reason=_REJECTED)
                return _work_or_reply(conversation)
            runtime.decide(goal.review.id, accepted=True)
        case _:
            assert_never(command)
    return Reply(conversation.let_stop().notice)


def _resume(conversation: Conversation, goal: Goal) -> Answer:
    _accept_settings(conversation)
    if goal.status is not Status.ACTIVE:
        conversation.runtime.resume()
    elif goal.wake_at is not None:
        conversation.runtime.wake()
    return _work_or_reply(conversation)


def _work_or_reply(conversation: Conversation) -> Answer:
    """A verdict that was put off, or a spent budget, can stop the goal before the model is needed."""
    answer = conversation.go_on("goalkit: the goal is active again.", with_tools=True)
    return answer if answer.context else Reply(answer.notice)


def _accept_settings(conversation: Conversation) -> None:
    conversation.folder.create()
    with conversation.notes() as notes:
        notes.settings = conversation.installation.fingerprint
