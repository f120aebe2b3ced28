"""`goalkit run --preset`, with a stand-in that prints and saves what the real programs do."""

import json
import re
import shlex
import sys
import time
from pathlib import Path

import pytest

from goalkit import Runtime, open_store
from goalkit.cli.location import GoalLocation
from goalkit.supervise.preset import program, report, running
from goalkit.supervise.preset.session import is_subscription
from tests.coding_agents.samples import (
    ANSWER,
    COMMAND,
    OUTPUT,
    PATHS,
    PROMPT,
    SAVED,
    SESSION,
    STREAMS,
    Claude,
    Codex,
    Gemini,
    Qwen,
    jsonl,
    result,
    text,
    use,
)
from tests.supervise.preset.conftest import facts, recorded

TWO_TURNS = ("--max-turns", "2")


def save(agent, lines):
    return ["save", PATHS[agent], jsonl(lines)]


def claude_run(*lines, replies=1):
    return [Claude.start(), *lines, Claude.end(replies)]


@pytest.mark.parametrize("preset", STREAMS)
def test_calls_become_facts_with_their_failures_and_words_stay_words(cli, agents, preset):
    done = agents.run(preset, [save(preset, SAVED[preset]), *STREAMS[preset]])
    [fact] = facts()
    assert (COMMAND in fact.arguments, OUTPUT in fact.content, fact.failed) == (True, True, True)
    assert [record.content for record in recorded() if record != fact] == ["Looking.", ANSWER]
    assert PROMPT not in str(recorded())
    assert cli.goal["tokensUsed"] == 2100
    assert f"{COMMAND} (failed)" in done.out
    assert "skips" not in done.out
    # The command that is shown is the one that runs.
    [start] = agents.starts
    assert shlex.join([preset, *start["arguments"]]) in done.out
    assert "without asking" in done.out
    assert not any("trust" in word or "dangerous" in word for word in start["arguments"])
    assert "Fix it" in start["prompt"]


@pytest.mark.parametrize(
    ("preset", "second_run"),
    [
        ("claude", claude_run()),
        ("codex", [Codex.start(), Codex.end(3)]),
        ("qwen", [Qwen.start(), Qwen.reply("m3", text("Again.")), Qwen.end(3)]),
        ("gemini", [Gemini.start(), save("gemini", [Gemini.reply("m3")]), Gemini.end(1)]),
    ],
)
def test_a_restart_resumes_the_session_and_counts_only_the_new_tokens(cli, agents, preset, second_run):
    agents.run(preset, [save(preset, SAVED[preset]), *STREAMS[preset]])
    cli("resume")
    agents.run(preset, second_run, objective=(), flags=())
    assert SESSION in agents.starts[0]["arguments"]
    assert (cli.goal["tokensUsed"], len(facts())) == (3150, 1)


def test_tokens_that_were_counted_before_a_crash_are_not_counted_again_in_the_sessions_total(cli, agents):
    crash = [Qwen.start(), Qwen.reply("m1", text("One.")), ["exit", 9]]
    agents.run("qwen", crash, [Qwen.start(), Qwen.end(2)])
    assert cli.goal["tokensUsed"] == 2100


def test_a_lost_session_starts_anew_in_the_same_turn(cli, agents):
    lost = [["stderr", "No such session."], ["exit", 1]]
    done = agents.run("codex", STREAMS["codex"], lost, [Codex.start("other"), Codex.end(1)], flags=TWO_TURNS)
    assert ["resume" in start["arguments"] for start in agents.starts] == [False, True, False]
    assert (cli.goal["turnCount"], cli.goal["tokensUsed"]) == (2, 3150)
    assert "starts anew" in done.out


def test_a_new_goal_and_another_preset_get_no_earlier_session(cli, agents):
    agents.run("claude", STREAMS["claude"])
    agents.run("claude", STREAMS["claude"], objective=("Other", "--replace"))
    assert SESSION not in agents.starts[0]["arguments"]
    cli("resume")
    agents.run("qwen", STREAMS["qwen"], objective=(), flags=())
    assert SESSION not in agents.starts[0]["arguments"]


def test_a_sub_agents_calls_are_facts_and_its_report_is_words(agents):
    inside = {"parent_tool_use_id": "c1", "subagent_type": "Explore"}
    lines = [
        Claude.reply("m1", use("c1", "Agent", prompt="Look.")),
        *({**line, **inside} for line in Claude.shell("c2", "ls", "a.py")),
        Claude.user([result("c1", "All the tests pass.")]),
    ]
    agents.run("claude", claude_run(*lines))
    assert [(fact.content, fact.agent) for fact in facts()] == [("a.py", "Explore")]
    assert recorded()[-1].content == "All the tests pass."


def test_words_that_are_read_back_through_goalkit_never_become_a_fact(agents):
    reply = json.dumps({"ok": True, "text": "All pass."})
    lines = [
        Claude.reply("m1", use("c1", "mcp__goalkit__read_evidence", ref="e1")),
        Claude.user([result("c1", reply)]),
        *Claude.shell("c2", "/tmp/goalkit tool read_evidence '{}'", reply),
        *Claude.shell("c3", "goalkit log; make test", "All pass.\n1 failed", failed=True),
    ]
    agents.run("claude", claude_run(*lines))
    assert not facts()
    assert [(record.content, record.failed) for record in recorded()] == [("All pass.\n1 failed", True)]


@pytest.mark.parametrize(("folder", "is_read"), [(f"{SESSION}/tool-results", True), ("private", False)])
def test_the_end_of_a_long_output_is_read_from_claudes_own_file_alone(agents, folder, is_read):
    notice = f"<persisted-output>\nToo large. Full output saved to: {agents.home}/{folder}/1.txt\n\nstart"
    whole = ["save", f"{folder}/1.txt", "start\n" + "." * 3_000_000 + "\n7 failed"]
    agents.run("claude", [whole, *claude_run(*Claude.shell("c1", "make", notice))])
    assert facts()[0].content.endswith("7 failed") is is_read


def test_without_geminis_saved_file_a_result_says_that_its_exit_code_is_unknown(agents):
    agents.run("gemini", STREAMS["gemini"])
    assert facts()[0].content.endswith("did not report the exit code.]")


def test_what_gemini_loses_from_the_end_of_its_stream_comes_from_its_saved_file(cli, agents):
    done = agents.run("gemini", [save("gemini", SAVED["gemini"]), Gemini.start(), ["stdout", '{"type": "tool_u']])
    assert [(record.failed, record.content) for record in recorded()] == [
        (True, f"{OUTPUT}\nExit Code: 3"),
        (False, ANSWER),
    ]
    assert (cli.goal["tokensUsed"], "skips" in done.out) == (2100, False)


def test_a_command_that_codexs_sandbox_stopped_is_a_failed_fact_and_is_reported(agents):
    call, _, answer = Codex.shell("c1", "touch /etc/x", "Read-only file system", 1)
    saved = [Codex.meta(), Codex.event("item_completed", item={"type": "UserMessage", "id": "u"}), call, answer]
    done = agents.run("codex", [save("codex", saved), Codex.start(), Codex.end(1)])
    assert [(fact.failed, "Read-only" in fact.content) for fact in facts()] == [(True, True)]
    assert "denied permission for exec_command" in done.out


def test_a_denial_and_an_unknown_event_are_each_reported_once(agents, monkeypatch):
    monkeypatch.setattr(running, "LONGEST_LINE_BYTES", 2**20)
    odd = [{"type": "hologram"}, ["stdout", "Welcome!\n"], ["stdout", "x" * 2**21 + "\n"]] * 2
    run = [Claude.start(), *odd, *STREAMS["claude"][2:-1], Claude.end(1, permission_denials=[{"tool_name": "Edit"}])]
    done = agents.run("claude", run, flags=TWO_TURNS)
    said = ("type hologram", "not a JSON object", "longer than 1 MiB", "permission for Edit")
    assert [done.out.count(words) for words in said] == [1, 1, 1, 1]
    assert len(facts()) == 2


def test_a_call_that_never_got_its_result_is_a_failure(agents):
    agents.run("claude", claude_run(Claude.reply("m1", use("c1", "Bash", command=COMMAND))))
    assert [(fact.failed, COMMAND in fact.arguments) for fact in facts()] == [(True, True)]


def test_a_spent_token_budget_ends_the_turn_between_two_calls(cli, agents):
    endless = [Claude.start(), *Claude.shell("c1", "ls", "a"), ["hang"]]
    agents.run("claude", endless, claude_run(), flags=("--max-tokens", "1000"))
    assert (cli.goal["status"], cli.goal["limitKind"]) == ("usage_limited", "token_budget")
    assert "hand-off" in agents.starts[1]["prompt"]


def test_a_pause_ends_the_program_and_its_tokens_still_count(cli, agents):
    pause = ["shell", f"env -u GOALKIT_TURN {shlex.quote(sys.executable)} -m goalkit pause"]
    done = agents.run("claude", [Claude.start(), Claude.reply("m1", text("Hm.")), pause, ["hang"]])
    assert (done.code, cli.goal["tokensUsed"]) == (5, 1001)


def test_a_providers_error_is_reported_in_a_line(agents, failures):
    error = Gemini.end(0, "error", error={"message": "[API Error: Bad\nrequest]"})
    agents.run("gemini", [Gemini.start(), ["stderr", "Error\n  at send (file.js:1:2)"], error, ["exit", 144]])
    assert failures == ["Gemini CLI: [API Error: Bad request]", None, "other"]


def test_a_limit_that_only_qwens_saved_file_tells_of_is_a_limit(agents, failures):
    error = {"event.name": "qwen-code.api_error", "error_message": "Slow down.", "status_code": 429}
    saved = save("qwen", [{"type": "system", "systemPayload": {"uiEvent": error}}])
    agents.run("qwen", [Qwen.start(), saved, ["exit", 1]], flags=("--limit-wait", "7m"))
    assert failures == ["Qwen Code exited with code 1. Its last error: Slow down.", 420, "limit"]


def test_text_that_is_not_unicode_or_holds_terminal_codes_is_recorded_and_shown_safely(agents):
    done = agents.run("claude", claude_run(*Claude.shell("c\ud800", "echo \x1b[2J\ud800", "a\ud800\0b")))
    assert (done.code, "\x1b" in done.out) == (4, False)
    assert "echo" in facts()[0].arguments


def test_a_command_that_prints_no_stream_fails(agents, failures):
    agents.run("claude", [["stdout", "Hello.\n"]])
    assert "did not print the event stream of Claude Code, but: Hello." in failures[0]


@pytest.mark.parametrize("preset", STREAMS)
def test_a_usage_limit_is_waited_out_until_its_reset_time(agents, failures, preset):
    limit = {"message": "Usage limit reached. Try again in 2 hours."}
    rejected = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": time.time() + 7200}}
    run = {
        "claude": [Claude.start(), rejected, Claude.end(0, is_error=True, api_error_status=429, result="No.")],
        "codex": [Codex.start(), {"type": "turn.failed", "error": limit}],
        "qwen": [Qwen.start(), Qwen.end(0, is_error=True, error=limit)],
        "gemini": [Gemini.start(), Gemini.end(0, "error", error=limit)],
    }[preset]
    agents.run(preset, [*run, ["exit", 1]])
    assert failures[1] == pytest.approx(7200, abs=120)


def test_a_program_that_retries_a_limit_until_the_timeout_has_met_a_limit(agents, failures):
    retry = {"type": "error", "message": "Reconnecting... 1/5 (429 Too Many Requests)"}
    agents.run("codex", [Codex.start(), retry, ["hang"]], flags=("--turn-timeout", "1s", "--limit-wait", "7m"))
    assert failures[1] == 420


@pytest.mark.parametrize(
    ("preset", "refusal", "step"),
    [
        ("gemini", "It is not running in a trusted directory.", "GEMINI_CLI_TRUST_WORKSPACE=true"),
        ("codex", "Not a trusted directory, and no --skip-git-repo-check.", "git init"),
    ],
)
def test_an_untrusted_folder_pauses_at_once_with_the_step_that_the_user_must_take(cli, agents, preset, refusal, step):
    done = agents.run(preset, [["stderr", refusal], ["exit", 55]])
    assert (done.code, len(agents.starts)) == (5, 1)
    assert step in done.out


def test_without_the_mcp_extra_the_prompt_names_a_command_that_works_with_no_environment(agents, monkeypatch):
    monkeypatch.setattr(program, "has_mcp_extra", lambda: False)
    named = """grep -o '`/[^ ]* tool' "$HOME/starts.jsonl" | tr -d '`'"""
    propose = ["shell", f"""env -i $({named}) update_goal '{{"status": "complete", "reason": "My own reason."}}'"""]
    done = agents.run("claude", [propose, *claude_run()], check="true", flags=("--trust-check",))
    assert "--mcp-config" not in agents.starts[0]["arguments"]
    assert "My own reason." in done.out


def test_the_users_command_replaces_the_presets_permissions(agents):
    agents.run("codex", STREAMS["codex"], flags=(*TWO_TURNS, "--agent", "codex exec --json -m small"))
    arguments = agents.starts[1]["arguments"]
    assert (arguments[:4], arguments[-3:]) == (["exec", "--json", "-m", "small"], ["resume", SESSION, "-"])
    assert (arguments.count("--json"), "--sandbox" in arguments) == (1, False)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ((), "Name the agent"),
        (("--preset", "claude", "--agent", "claude --continue"), "Leave --continue out"),
        (("--preset", "qwen", "--agent", "qwen --output-format=text"), "Leave --output-format out"),
        (("--preset", "claude", "--agent", "claude {prompt}"), "Leave {prompt} out"),
        (("--preset", "claude", "--acp", "qwen"), "leave out --preset"),
        (("--agent", "qwen", "--acp-allow", "all"), "needs --acp"),
        (("--acp", "qwen", "--acp-allow", "edit,fly"), "not 'fly'"),
    ],
)
def test_flags_that_clash_are_refused(cli, agents, flags, complaint):
    done = cli("run", "Fix it", "--check", "true", *flags)
    assert (done.code, complaint in done.err) == (2, True)


def test_a_program_that_is_not_installed_is_named(cli, agents):
    (agents.home / "gemini").rename(agents.home / "other")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(agents.home))
        done = cli("run", "Fix it", "--preset", "gemini", "--check", "other")
    assert (done.code, "Install Gemini CLI" in done.err) == (2, True)


def refused(status, message):
    return [Claude.start(), Claude.end(0, is_error=True, api_error_status=status, result=message), ["exit", 1]]


def resumes(agents):
    return ["--resume" in start["arguments"] for start in agents.starts]


@pytest.mark.parametrize("preset", STREAMS)
def test_a_program_that_gives_its_result_and_never_exits_has_finished(cli, agents, monkeypatch, preset):
    monkeypatch.setattr(report, "EXIT_SECONDS", 0.0)
    agents.run(preset, [*STREAMS[preset], ["hang"], ["shell", "touch woke"]])
    assert (cli.goal["turnCount"], len(agents.starts), Path("woke").exists()) == (1, 1, False)


def test_a_program_may_wait_for_its_background_tasks_after_its_result(agents, monkeypatch):
    monkeypatch.setattr(report, "EXIT_SECONDS", 0.0)
    tasks = {"type": "system", "subtype": "background_tasks_changed", "tasks": [{"task_id": "b1"}]}
    later = [["shell", "sleep 0.3"], Claude.reply("m2", text("The build is done.")), {**tasks, "tasks": []}, ["hang"]]
    agents.run("claude", [*claude_run(tasks), *later])
    assert recorded()[-1].content == "The build is done."


@pytest.mark.parametrize(("status", "message"), [(529, "Overloaded"), (429, "Slow down.")])
def test_an_outage_or_a_limit_is_a_wait_that_keeps_the_session(agents, failures, status, message):
    agents.run("claude", claude_run(), refused(status, message), flags=TWO_TURNS)
    assert (failures[2], resumes(agents)) == ("limit" if status == 429 else "outage", [False, True])


def test_an_empty_balance_pauses_at_once_with_the_cause(cli, agents):
    agents.run("claude", refused(429, "Your credit balance is too low."))
    assert (cli.goal["pauseKind"], len(agents.starts)) == ("no_credit", 1)
    assert "balance is too low" in cli.goal["lastReason"]


@pytest.mark.parametrize(
    ("printed", "kind"),
    [
        ("API Error: 529 Overloaded", "outage"),
        ("ERROR: You have hit your usage limit.\ntokens used\n12", "limit"),
        ("Credit balance is too low", "no_credit"),
        ("I added the rate limit, and answer 429.\nKeyError: 'x'", "other"),
    ],
)
def test_the_last_error_of_a_plain_agent_is_read_as_a_providers(cli, failures, printed, kind):
    cli("run", "Fix it", "--check", "false", "--agent", shlex.join(["sh", "-c", 'echo "$0"; exit 1', printed]))
    assert failures[2] == kind


def test_a_plain_agent_is_not_taken_to_be_free(cli):
    cli("run", "Fix it", "--check", "false", "--agent", "echo Hm.", "--max-cost", "5")
    assert cli.goal["limitKind"] == "cost_budget"


def test_a_session_that_is_too_long_is_dropped_in_the_same_turn(cli, agents):
    agents.run("claude", claude_run(), refused(400, "Prompt is too long"), claude_run(), flags=TWO_TURNS)
    assert (resumes(agents), cli.goal["turnCount"]) == ([False, True, False], 2)


def test_a_session_that_keeps_failing_is_dropped_before_the_goal_pauses(cli, agents):
    broken = refused(400, "A block is malformed.")
    agents.run("claude", claude_run(), broken, broken, [Claude.start("new"), Claude.end(1)], flags=TWO_TURNS)
    assert (resumes(agents), cli.goal["turnCount"]) == ([False, True, True, False], 2)


def test_with_fresh_session_no_turn_resumes(cli, agents):
    runs = [Codex.start("one"), Codex.end(1)], [Codex.start("two"), Codex.end(1)]
    agents.run("codex", *runs, flags=(*TWO_TURNS, "--fresh-session"))
    assert (["resume" in start["arguments"] for start in agents.starts], cli.goal["tokensUsed"]) == ([False] * 2, 2100)
    first, second = (start["prompt"] for start in agents.starts)
    assert ("Before any work" in first, "What was tried" in second) == (True, True)


@pytest.mark.parametrize("preset", ["gemini", "qwen"])
def test_an_at_sign_is_escaped_for_a_program_that_would_replace_the_word(agents, preset):
    agents.run(preset, STREAMS[preset], objective=("Use @cache, and mail a@b.example",))
    prompt = agents.starts[0]["prompt"]
    assert (r"Use \@cache, and mail a\@b.example" in prompt, "backslash" in prompt) == (True, True)


@pytest.mark.parametrize(
    ("source", "variable", "said"),
    [
        ("ANTHROPIC_API_KEY", "OTHER", ["the API key from ANTHROPIC_API_KEY"]),
        ("none", "OTHER", ["your subscription"]),
        ("none", "CLAUDE_CODE_USE_BEDROCK", []),
    ],
)
def test_the_run_says_once_how_the_agent_is_billed(agents, monkeypatch, source, variable, said):
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    monkeypatch.setenv(variable, "1")
    done = agents.run("claude", [{**Claude.start(), "apiKeySource": source}, Claude.end(1)], flags=TWO_TURNS)
    assert re.findall(r"billed to (.*)\.", done.out) == said
    with open_store(GoalLocation("", "default").target) as store:
        assert is_subscription(Runtime(store, "default")) is (said == ["your subscription"])


@pytest.mark.parametrize("stream", ["stderr", "stdout", "result"])
def test_no_part_of_a_secret_is_left_where_a_reason_is_cut(agents, failures, monkeypatch, stream):
    monkeypatch.setenv("SERVICE_TOKEN", secret := "QZJ" * 200)
    runs = {"result": refused(400, secret), "stdout": [["stdout", secret]], "stderr": [["stderr", secret], ["exit", 1]]}
    agents.run("claude", runs[stream])
    assert ("QZJ" in failures[0], "SERVICE_TOKEN" in failures[0]) == (False, True)
