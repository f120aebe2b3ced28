"""Installing and uninstalling. tests/supervise/hooks has what the hooks do."""

import codecs
import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from goalkit.cli.commands.hook import parsed_flags
from goalkit.coding_agents.hooks import hook_format
from goalkit.coding_agents.table import NAMES

SETTINGS = Path(".claude/settings.local.json")
THEIRS = {"hooks": [{"type": "command", "command": "say done"}]}
EXISTING = {"model": "模型", "hooks": {"Stop": [THEIRS], "Notification": []}, "env": {}}


def install(cli, *flags, agent="claude"):
    return cli("hook", "install", agent, "--check", "true", *flags)


def save(data):
    SETTINGS.parent.mkdir(exist_ok=True)
    SETTINGS.write_bytes(data)
    return data


@pytest.mark.parametrize("agent", NAMES)
def test_installing_explains_the_trust_step_and_uninstalling_leaves_nothing(cli, agent):
    assert "trust" in install(cli, agent=agent).out
    assert [str(path) for path in Path().rglob("*") if path.is_file()] == [hook_format(agent).settings_files[0]]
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
        (b'{\n// mine\n"a": 1}', "comment"),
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
    check = """sh -c '$(a) "b"; exit ${rc:-0}' '$HOME'"""
    flags = "--check", check, "--guard=-a/*", "--guard", "b", "--max-time", "2h", "--guard-mode", "warn", "--print"
    [group] = json.loads(install(cli, *flags, "--store", "x.db").out)["hooks"]["Stop"]
    read = parsed_flags(shlex.split(group["hooks"][0]["command"])[6:-3])
    assert (read.check, read.guard, read.max_time, read.guard_mode) == (["true", check], ["-a/*", "b"], 7200, "warn")
    assert read.store == "x.db"
    assert not re.search(r"\$[\w{]", group["hooks"][0]["command"]), "an agent would expand it"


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


@pytest.mark.parametrize("data", [b'{"hooks": {}}', b"", b'\xef\xbb\xbf{\r\n  // ours\r\n  "a": [1,2]\r\n}'])
def test_uninstalling_gives_back_the_same_bytes_after_two_installs(cli, data):
    (path := Path(".gemini/settings.json")).parent.mkdir()
    path.write_bytes(data)
    assert install(cli, agent="gemini").code == install(cli, "--trust-check", agent="gemini").code == 0
    assert b"--trust-check " in path.read_bytes()
    assert (cli("hook", "uninstall").code, path.read_bytes()) == (0, data)


def test_claudes_hooks_leave_the_teams_settings_and_stay_out_of_git(cli):
    subprocess.run(["git", "init", "-q"], check=True)
    excluded, shared = Path(".git/info/exclude").read_bytes(), Path(".claude/settings.json")
    shared.parent.mkdir()
    shared.write_text('{"hooks": {}}')
    subprocess.run("git add -A && git -c user.name=t -c user.email=t@example.invalid commit -qm 1", shell=True)
    shared.write_text(install(cli, "--print").out)  # as version 0.1 installed them
    install(cli)
    assert (SETTINGS.exists(), json.loads(shared.read_text())) == (True, {"hooks": {}})
    assert SETTINGS.name.encode() not in subprocess.check_output(["git", "status", "-suall"])
    cli("hook", "uninstall")
    assert Path(".git/info/exclude").read_bytes() == excluded


def test_qwens_cap_comes_from_its_variable_or_its_settings(cli, tmp_path):
    def most_blocks(**variables):
        return hook_format("qwen").most_blocks({"QWEN_HOME": str(tmp_path), **variables}, Path())

    assert most_blocks() == 7
    Path("settings.json").write_text('{"stopHookBlockingCap": 500}')
    assert most_blocks() == 99
    Path(".qwen").mkdir()
    Path(".qwen/settings.json").write_text('{"stopHookBlockingCap": 3 // ours\n}')
    assert (most_blocks(), most_blocks(QWEN_CODE_STOP_HOOK_BLOCK_CAP="20")) == (2, 19)
