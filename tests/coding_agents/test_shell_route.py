import json

import pytest

from goalkit.coding_agents.shell_route import READ_BACK_TOOL, without_read_back
from goalkit.core.observations import ToolCalled


@pytest.mark.parametrize(
    ("command", "tool"),
    [
        ("goalkit tool get_goal", "get_goal"),
        ("""'/tmp/a b/goalkit' tool read_evidence '{"ref": "e1; e2"}'""", "get_goal"),
        ("/bin/bash -lc '/tmp/x/goalkit tool get_goal'", "get_goal"),
        ("goalkit tool get_goal; pytest", READ_BACK_TOOL),
        ("goalkit tool get_goal\npytest", READ_BACK_TOOL),
        ("echo $(goalkit tool get_goal)", READ_BACK_TOOL),
        ("python -m goalkit --key mine log", READ_BACK_TOOL),
        ("goalkit exec -- goalkit status", READ_BACK_TOOL),
        ("goalkit exec -- pytest", "Bash"),
        ("pytest goalkit tools", "Bash"),
        ("cat goalkit/tool.py", "Bash"),
    ],
)
def test_a_command_that_reads_the_goal_gives_no_fact(command, tool):
    assert without_read_back(ToolCalled("1", "Bash", json.dumps({"command": command}))).tool == tool


@pytest.mark.parametrize("arguments", [None, "goalkit tool", '{"new_string": "run goalkit status"}'])
def test_a_call_that_is_no_command_is_left_alone(arguments):
    assert without_read_back(ToolCalled("1", "Edit", arguments)).tool == "Edit"
