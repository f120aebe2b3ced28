"""Installing and uninstalling. tests/supervise/hooks has what the hooks do."""

import codecs
import json
import shlex
from pathlib import Path

import pytest

from goalkit.cli.hook_flags import parsed_flags
from goalkit.supervise.hooks.agents import AGENTS

SETTINGS = Path(".claude/settings.json")
THEIRS = {"hooks": [{"type": "command", "command": "say done"}]}
EXISTING = {"model": "模型", "hooks": {"Stop": [THEIRS], "Notification": []}, "env": {}}


def install(cli, *flags, agent="claude"):
    return cli("hook", "install", agent, "--check", "true", *flags)


def save(data):
    SETTINGS.parent.mkdir(exist_ok=True)
    SETTINGS.write_bytes(data)
    return data


@pytest.mark.parametrize("agent", AGENTS)
def test_installing_explains_the_trust_step_and_uninstalling_leaves_nothing(cli, agent):
    assert "trust" in install(cli, agent=agent).out
    assert [str(path) for path in Path().rglob("*") if path.is_file()] == [AGENTS[agent].settings_file]
    assert cli("hook", "uninstall").code == 0
    assert not [*Path().iterdir()]
    assert cli("hook", "uninstall", agent).code == 0


@pytest.mark.parametrize(("indent", "newline", "mark"), [(2, "\n", b""), ("\t", "\r\n", codecs.BOM_UTF8)])
def test_all_else_in_the_settings_is_kept(cli, indent, newline, mark):
    text = json.dumps(EXISTING, indent=indent, ensure_ascii=False) + "\n"
    before = save(mark + text.replace("\n", newline).encode())
    SETTINGS.chmod(0o600)
    install(cli)
    assert json.loads(SETTINGS.read_bytes())["hooks"]["Stop"][0] == THEIRS
    cli("hook", "uninstall", "claude")
    assert (SETTINGS.read_bytes(), SETTINGS.stat().st_mode & 0o777) == (before, 0o600)


def test_installing_again_replaces_our_hook_in_its_place(cli):
    install(cli)
    settings = json.loads(SETTINGS.read_text())
    settings["hooks"]["Stop"].append(THEIRS)
    before = save(json.dumps(settings).encode())
    install(cli)
    assert SETTINGS.read_bytes() == before
    install(cli, "--max-turns", "3")
    ours, theirs = json.loads(SETTINGS.read_text())["hooks"]["Stop"]
    assert ("--max-turns=3" in ours["hooks"][0]["command"], theirs) == (True, THEIRS)


def test_linked_settings_stay_linked(cli):
    Path("shared.json").write_text("")
    SETTINGS.parent.mkdir()
    SETTINGS.symlink_to("../shared.json")
    install(cli)
    assert "hooks" in json.loads(Path("shared.json").read_text())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{\n// mine\n"a": 1}', "comment on line 2"),
        (b'{"a": ', "not valid JSON"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b"[]", "not a JSON object"),
        (b'{"hooks": {"Stop": {}}}', "hooks.Stop"),
    ],
)
def test_settings_that_cannot_be_merged_are_left_alone(cli, data, cause):
    save(data)
    done = install(cli)
    assert (done.code, cause in done.err, SETTINGS.read_bytes()) == (1, True, data)
    assert "Stop" in json.loads(install(cli, "--print").out)["hooks"]


def test_the_flags_reach_the_hook_as_they_were_given(cli):
    check = """echo '$(a) "b"' 'c;d'"""
    flags = "--check", check, "--guard=-a/*", "--guard", "b", "--max-time", "2h", "--guard-mode", "warn", "--print"
    [group] = json.loads(install(cli, *flags, "--store", "x.db").out)["hooks"]["Stop"]
    read = parsed_flags(shlex.split(group["hooks"][0]["command"])[6:-3])
    assert (read.check, read.guard, read.max_time, read.guard_mode) == (check, ["-a/*", "b"], 7200, "warn")
    assert read.store == "x.db"


@pytest.mark.parametrize(("agent", "event", "per_second"), [("codex", "Stop", 1), ("qwen", "Stop", 1000)])
def test_a_stop_hook_may_take_longer_than_a_check(cli, agent, event, per_second):
    [group] = json.loads(install(cli, "--print", agent=agent).out)["hooks"][event]
    assert group["hooks"][0]["timeout"] / per_second > 2 * parsed_flags([]).turn_timeout


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--check", "a && b"],
        ["--check=true", "--store=:memory:"],
        ["--check=true", "--store=postgresql://a:pw@b/c"],
    ],
)
def test_wrong_flags_install_nothing(cli, flags):
    assert cli("hook", "install", "claude", *flags).code == 2
    assert not SETTINGS.exists()
