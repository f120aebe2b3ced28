import os
import re
import subprocess
import sys

import goalkit_ext


def test_the_version_names_the_kernels(cli):
    assert re.fullmatch(rf"goalkit \d\S+ \({goalkit_ext.BACKEND} kernels\)\n", cli("--version").out)


def test_no_command_is_a_usage_error(cli):
    assert cli().code == 2


def test_only_a_run_on_a_terminal_pays_for_rich():
    code = "import sys, goalkit.cli; sys.exit('rich' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_other_commands_do_not_pay_for_run():
    code = "import sys, goalkit.cli; goalkit.cli._parser(); sys.exit('goalkit.supervise.supervisor' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_demo_is_rejected_then_accepted_then_blocked_and_leaves_nothing(cli, monkeypatch):
    monkeypatch.setenv("GOALKIT_STORE", "mine.db")
    done = cli("demo")
    assert done.code == 0
    story = (
        r"scripted.*is_leap\(1900\).*rejected.*test_leap.py was changed.*accepted.*complete after 3"
        r".*FAILED: NOTES.md.*awaiting_review.*\[x\] signoff.*blocked \(infeasible\) after 1"
    )
    assert re.search(story, done.out, re.DOTALL)
    assert os.listdir() == []
