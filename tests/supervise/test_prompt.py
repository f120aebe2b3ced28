import pytest

from goalkit import GOAL_TOOLS
from goalkit.core.marker import mark
from goalkit.supervise.prompt import deliver, describe_tools, misplaces_prompt, without_echo

PROMPT = mark("The objective.\n\nThe budget.") + "\n" + mark("The tools.") + "\n"


@pytest.mark.parametrize(
    "echo",
    [
        PROMPT,
        PROMPT * 2,
        PROMPT.rstrip(),
        PROMPT.replace("\n", "\r\n"),
        PROMPT.replace("\n", " "),
        PROMPT[:25],
    ],
    ids=["exact", "twice", "trimmed", "crlf", "flattened", "first lines"],
)
def test_an_echo_goes_and_the_agents_words_stay(echo):
    assert without_echo(f"{echo}I fixed it.", PROMPT).strip() == "I fixed it."


def test_words_around_an_echo_stay():
    assert without_echo(f"You said: {PROMPT}So I did.", PROMPT) == "You said: So I did."


def test_talk_of_the_marker_is_no_echo():
    words = "Prompts run from <goalkit> to </goalkit>.\nThe budget."
    assert without_echo(words, PROMPT) == words


def test_the_prompt_takes_the_place_of_a_whole_argument_or_a_flags_value():
    assert deliver(["a", "{prompt}", "--say={prompt}"], "hi") == (["a", "hi", "--say=hi"], "")


def test_the_prompt_never_becomes_part_of_a_script():
    command = ["sh", "-c", "agent {prompt}"]
    assert deliver(command, "; false") == (command, "; false")
    assert misplaces_prompt(command)


def test_a_scripts_own_variable_is_no_misplaced_prompt():
    assert not misplaces_prompt(["sh", "-c", 'prompt=$(cat); agent "${prompt}"'])
    assert not misplaces_prompt(["python", "-c", "prompt = input(); ask(f'Do this: {prompt}')"])


def test_the_guide_names_every_tool_and_argument():
    guide = describe_tools(GOAL_TOOLS)
    for tool in GOAL_TOOLS:
        assert f"\n{tool.name}: " in guide
        assert all(f"\n  {name} (" in guide for name in tool.parameters["properties"])
    assert '"complete" | "blocked"' in guide


def test_a_receipt_goes_and_a_long_line_that_only_opens_like_one_stays():
    receipt, lookalike = (
        "goalkit: recorded as e7: the command exited with code 0.\n",
        "goalkit: recorded as e7: " * 16_000,
    )
    assert without_echo(f"Done.{receipt}{lookalike}\n", PROMPT) == f"Done.{lookalike}\n"
