"""What the user's prompt does to the goal."""

from contextlib import suppress
from typing import assert_never

from goalkit.coding_agents.hooks import HookAnswer, Proceed, Prompted, ReplyToUser
from goalkit.core.goal import Status
from goalkit.errors import GoalkitError
from goalkit.supervise import steering
from goalkit.supervise.hooks import rules, wording
from goalkit.supervise.hooks.conversation import HookConversation
from goalkit.supervise.hooks.rules import AtPrompt, TypedVerb
from goalkit.supervise.hooks.state import read_notes
from goalkit.supervise.rules.starting import BudgetFlags

_REJECTED = "The user rejected the work, and gave no reason. Check it against the objective, or ask what is wrong."


def at_prompt(conversation: HookConversation, prompt: Prompted) -> HookAnswer:
    runtime, goal = conversation.runtime, conversation.runtime.goal
    has_review = bool(goal and goal.review)
    command = rules.command_in(prompt.text, has_goal=goal is not None)
    verb, text = (command.verb, command.text) if command else (None, "")
    is_users = prompt.is_vouched_for and not read_notes(runtime).was_scheduled(prompt.text)
    action = rules.at_prompt(verb, conversation.status, is_users=is_users, has_review=has_review)
    if is_users and conversation.status not in (None, Status.COMPLETE):
        conversation.folder.create()  # if the hooks were uninstalled meanwhile, it is gone
    match action:
        case AtPrompt.IGNORE:
            return conversation.let_stop() if is_users else Proceed()
        case AtPrompt.REFUSE:
            return ReplyToUser(wording.not_the_users(conversation.agent.title))
        case AtPrompt.HELP:
            return ReplyToUser(wording.HELP if goal else wording.NO_GOAL)
        case AtPrompt.REPORT:
            preface = wording.NO_REVIEW if verb in (TypedVerb.APPROVE, TypedVerb.REJECT) else ""
            return ReplyToUser(preface + wording.report(runtime, in_full=True))
        case AtPrompt.RECORD_WORDS:
            (runtime.current_turn() or runtime).record_user(prompt.text)
            return conversation.go_on(with_guide=has_review) if conversation.status is Status.ACTIVE else Proceed()
        case AtPrompt.START:
            return _start(conversation, text)
        case AtPrompt.RESUME:
            return _resume(conversation)
        case AtPrompt.PAUSE:
            if turn := runtime.current_turn():
                conversation.count_tokens(turn)
            runtime.pause()
            return ReplyToUser(conversation.let_stop().notice)
        case AtPrompt.DECIDE:
            return _decide(
                conversation, accepted=verb is TypedVerb.APPROVE, reason=text or _REJECTED * (verb is TypedVerb.REJECT)
            )
        case AtPrompt.CLEAR:
            runtime.clear()
            conversation.folder.remove()
            return ReplyToUser("goalkit: the goal is cleared.")
        case _:
            assert_never(action)


def _start(conversation: HookConversation, objective: str) -> HookAnswer:
    installation, cwd, before = conversation.installation, conversation.payload.folder, conversation.runtime.goal
    if cwd and not ((folder := installation.folder_at(cwd)) and cwd.resolve().is_relative_to(folder)):
        raise GoalkitError(f"These hooks were installed for {installation.project}. Run `goalkit hook install` here.")
    supervisor, budget_flags = conversation.loaded
    file = supervisor.requirements.file
    if not (objective := objective or (file and file.objective) or ""):
        return ReplyToUser(wording.HELP)
    try:
        goal = steering.start(
            supervisor, steering.GoalOrder(objective=objective, budget_flags=budget_flags, confirmed=True)
        )
    except steering.UnfinishedGoalError:
        return ReplyToUser(wording.unfinished(conversation.runtime))
    if before and before.id == goal.id:
        return _resume(conversation)
    try:
        conversation.accept_settings()
        return conversation.go_on(f"goalkit: the goal is set. {supervisor.what_counts_as_done()}", with_guide=True)
    except Exception:
        with suppress(GoalkitError, OSError):  # a goal that never began must not stand in the way of the next
            conversation.runtime.clear(by="goalkit")
            conversation.folder.remove()
        raise


def _resume(conversation: HookConversation) -> HookAnswer:
    has_changed = read_notes(conversation.runtime).settings != conversation.installation.fingerprint
    takes_budget = has_changed and conversation.status is not Status.ACTIVE
    steering.resume(conversation.runtime, budget_flags=conversation.loaded[1] if takes_budget else BudgetFlags())
    conversation.accept_settings()
    return _work_or_reply(conversation)


def _decide(conversation: HookConversation, *, accepted: bool, reason: str) -> HookAnswer:
    from goalkit.supervise.review import decide  # it needs the workspace, which most prompts do not

    runtime, store_file = conversation.runtime, conversation.installation.store_file
    folder, flags = conversation.working_folder, ("--key", runtime.key)
    decide(runtime, folder, accepted=accepted, reason=reason, store_file=store_file, flags=flags)
    return _work_or_reply(conversation)


def _work_or_reply(conversation: HookConversation) -> HookAnswer:
    """An approval, a verdict that was put off, or a spent budget can stop the goal before the model is needed."""
    is_active = conversation.status is Status.ACTIVE
    answer = (
        conversation.go_on("goalkit: the goal is active again.", with_guide=True)
        if is_active
        else conversation.let_stop()
    )
    return answer if answer.context else ReplyToUser(answer.notice)
