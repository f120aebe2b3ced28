import json
import signal
from html.parser import HTMLParser

import pytest
from attrs import evolve
from markdown_it import MarkdownIt

from goalkit import Status
from goalkit.cli.report_formats import FORMATS
from goalkit.overnight.report import GoalReport, ProofReport, TurnReport
from tests.overnight.conftest import MAKE, night  # noqa: F401 (a fixture)
from tests.process.processes import pid_in

HOSTILE = [
    "<script>EVIL</script><img src=x onerror=EVIL>",
    "![EVIL](x.png) [EVIL](https://example.invalid) www.EVIL.example <https://EVIL.example>",
    "@EVIL closes #1EVIL, fixes GH-1EVIL, EVIL@example.invalid",
    "` @EVIL",
    "`a`` @EVIL ```\n```\n@EVIL\n````\n~~~\n# @EVIL",
    "\\`@EVIL\\` a`b` `c`@EVIL\r\r@EVIL\u2028\x1b]8;;EVIL\x07",
]


def report_with(text):
    counts = {"tests_passing": 1, "tests_failing": 0, "checks_passing": 1, "usd": 1.0}
    turns = [TurnReport(number=n, changes=text, words=text, diffs=[f"--- {text}\n+{text}"], **counts) for n in (0, 1)]
    return GoalReport(
        **dict.fromkeys(("key", "objective", "reason", "next_step", "checklist", "branch", "worktree"), text),
        status=Status.BLOCKED,
        outcome="blocked",
        proof=ProofReport(summary=text, fixed_checks=[text], fixed_tests=[text], judge=text, tree="0" * 40),
        warnings=[text],
        files_changed=[text],
        turn_count=1,
        seconds=5,
        tokens=10,
        usd=1.0,
        has_unpriced_tokens=False,
        is_api_equivalent=False,
        turns=turns,
    )


def tags_in(page):
    parser, tags = HTMLParser(), []
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, [name for name, _ in attributes]))
    parser.feed(page)
    return [tag for tag in tags if tag[0] not in ("code", "span")]


@pytest.mark.parametrize("text", HOSTILE)
def test_an_agents_words_stay_text(text):
    reports = [report_with(text)] * 2
    blocks = MarkdownIt().parse(FORMATS["markdown"](reports))
    tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
    assert {token.type for token in tokens if "EVIL" in token.content} <= {"inline", "code_inline", "fence"}
    assert not {token.type for token in tokens} & {"link_open", "image", "html_inline", "html_block"}
    assert tags_in(FORMATS["html"](reports)) == tags_in(FORMATS["html"]([report_with("plain")] * 2))
    assert not any("\x1b" in write(reports) for write in FORMATS.values())


def test_a_subscriptions_cost_is_called_an_api_equivalent_price():
    for name in ("text", "markdown", "html"):
        assert "API-equivalent" not in FORMATS[name]([report := report_with("x")])
        assert "API-equivalent price" in FORMATS[name]([evolve(report, is_api_equivalent=True)])


def test_no_report_has_a_secret_or_a_held_out_check(night, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SOME_API_KEY", "hunter2hunter2hunter2")
    night.goal("a", first="""held_out = ["sh -c 'echo HELD-BACK; false'"]""")
    night.run(f'{MAKE}; echo "key $SOME_API_KEY" | tee notes', "--max-turns", "1")
    assert "HELD-BACK" in night.cli("status").out
    for name in FORMATS:
        out = night.cli("report", "--format", name).out
        assert "notes" in out
        assert "hunter2" not in out
        assert "HELD-BACK" not in out


@pytest.mark.parametrize("on_stop", ["false", "sleep 60"])
def test_a_bad_announcement_changes_nothing_and_json_is_all_that_is_printed(cli, monkeypatch, tmp_path, on_stop):
    monkeypatch.setattr("goalkit.overnight.announcing.PATIENCE_SECONDS", 0.1)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path))
    done = cli.run("Make it", "--json", "--on-stop", on_stop, agent="touch made", check="test -f made")
    events = [json.loads(line) for line in done.out.splitlines()]
    assert (done.code, events[0]["event"], events[-1]["goal"]) == (0, "create", cli.goal)
    assert "--on-stop" in done.err
    assert "GITHUB_STEP_SUMMARY" in done.err


def test_an_error_and_ctrl_c_are_announced_too(cli, monkeypatch, tmp_path):
    (summary := tmp_path / ".goalkit-summary").write_text("Earlier")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    on_stop, stopped = ("--on-stop", "sh -c 'cat > stopped'"), tmp_path / "stopped"
    assert cli.run("Make it", *on_stop, check="exit 127").code == 1
    assert json.loads(stopped.read_text())["objective"] == "Make it"
    process = cli.start("run", *on_stop, *cli.scripts(agent="echo $$ > pid; sleep 60"))
    pid_in(tmp_path / "pid")
    process.send_signal(signal.SIGINT)
    assert (process.wait(), json.loads(stopped.read_text())) == (5, cli.goal)
    assert summary.read_text().startswith("Earlier\n")
    assert summary.read_text().count("> Make it") == 2
