"""Every name, argument and flag that the last release's user docs show is still there, and takes the same calls.

A break needs its upgrade step in CHANGELOG.md. What those docs do not show may change freely.
"""

import json
import re
from pathlib import Path

import pytest

from tests.compatibility.comparing import cut_to
from tests.compatibility.release import REPOSITORY
from tests.compatibility.surface import REQUIRED

SURFACE = Path(__file__).with_name("surface.py")

# Each public module, and what it needs.
MODULES = {
    "goalkit": None,
    "goalkit.core": None,
    "goalkit.integrations.mcp": "mcp",
    "goalkit.integrations.opentelemetry": "opentelemetry",
    "goalkit.testing": None,
    "goalkit_ext": None,
    "goalkit.integrations.langchain": "langchain",
    "goalkit.integrations.openai_agents": "agents",
    "goalkit.integrations.pydantic_ai": "pydantic_ai",
    "goalkit.integrations.temporal": "temporalio",
}
# A host gets these from goalkit and never makes them. The methods of a store are internal too.
NOT_CONSTRUCTED = {"Turn", "AsyncTurn", "Store"}
STORE_METHODS = {"close"}

BY_POSITION = {"POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD"}
VARIADIC = {"VAR_POSITIONAL", "VAR_KEYWORD"}


def names_in(text):
    """The words in a page's code: its fenced blocks and its spans in backquotes."""
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.S))))


@pytest.fixture(scope="module")
def promised(release):
    """The names in the release's user docs, less those for which the changelog gives an upgrade step."""
    pages = [release.folder / "README.md", *release.folder.glob("docs/*.md")]
    examples = [f"```{file.read_text('utf-8')}```" for file in release.folder.glob("docs/examples/*.py")]
    steps = (REPOSITORY / "CHANGELOG.md").read_text("utf-8").partition("### Upgrading")[2].partition("\n#")[0]
    broken = re.findall(r"^- \*\*(.*?)\*\*", steps, re.M)
    return names_in("".join([page.read_text("utf-8") for page in pages] + examples)) - names_in(" ".join(broken))


def only(promised, described):
    """A module's or a class's description, without the members, keywords and defaults that nobody was promised."""

    def promised_part(name, kind, default):
        fields = isinstance(default, dict) and {field: default[field] for field in default.keys() & promised}
        return [name, kind, fields or default]

    kept = {}
    for name, value in described.items():
        if name == "()":
            shown = value and [
                promised_part(*each) for each in value["parameters"] if each[1] != "KEYWORD_ONLY" or each[0] in promised
            ]
            kept[name] = value and value | {"parameters": shown}
        elif name in promised | {"members", "bases", "values"}:
            kept[name] = value if name == "values" or not isinstance(value, dict) else only(promised, value)
    return kept


def breaks_in_call(old, new):
    """Why a call that fitted the `old` signature might fail on the `new` one, or mean something else."""
    if old["is_async"] != new["is_async"]:
        yield "changed between sync and async"
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new["parameters"])}
    for place, (name, kind, default) in enumerate(old["parameters"]):
        if kind in VARIADIC or name == "self":
            if kind not in [each[1] for each in now.values()]:
                yield f"lost *{name}"
        elif name not in now:
            yield f"lost {name}"
        else:
            new_place, new_kind, new_default = now.pop(name)
            if kind in BY_POSITION and (new_place != place or new_kind not in BY_POSITION):
                yield f"moved {name}"
            if default != REQUIRED and cut_to(new_default, default) != default:
                yield f"changed the default of {name}"
    for name, (_, kind, default) in now.items():
        if default == REQUIRED and kind not in VARIADIC and name != "self":
            yield f"requires {name}"


def breaks(old, new, path):
    for name, before in old.items():
        if name not in new:
            yield f"{path} lost {name}"
        elif name == "()":
            if before and new[name]:
                yield from (f"{path} {problem}" for problem in breaks_in_call(before, new[name]))
        elif isinstance(before, dict):
            yield from breaks(before, new[name], path if name == "members" else f"{path}.{name}")
        elif before != new[name]:
            yield f"{path} changed {name}"


@pytest.mark.parametrize("module", MODULES)
def test_a_module_offers_all_that_the_docs_showed(release, today, promised, module):
    pytest.importorskip(MODULES[module] or module)
    old, new = (json.loads(version.run(SURFACE, module).stdout) for version in (release, today))
    for name in NOT_CONSTRUCTED & old.keys():
        del old[name]["()"]
    if "GoalWorkflow" in old:  # a host only hands it to a Worker
        old["GoalWorkflow"] = {}
    if "Verdict" in old:  # leaving the count out still means 0, and None lets `evolve` set it to 0
        old["Verdict"]["()"]["parameters"][2][2] = "None"
    if "Store" in old:
        old["Store"]["members"] = {name: old["Store"]["members"][name] for name in STORE_METHODS}
    old = only(promised, old)
    assert old
    assert [*breaks(old, new, module)] == []


def test_each_command_takes_all_that_the_docs_showed(release, today, promised):
    old, new = (json.loads(version.run(SURFACE).stdout) for version in (release, today))
    assert "--check" in old["run"]["flags"]
    assert old.keys() - new.keys() == set()
    for name, before in old.items():
        after = new[name]
        flags = {flag: is_switch for flag, is_switch in before["flags"].items() if flag in promised}
        assert cut_to(after["flags"], flags) == flags, name
        assert [flags for flags in after["required"] if flags not in before["required"]] == [], name
        assert len(after["positionals"]) >= len(before["positionals"]), name
        assert set(after["positionals"][len(before["positionals"]) :]) <= {"?", "*"}, name


@pytest.mark.parametrize(
    ("parameters", "problem"),
    [
        ([["a", "POSITIONAL_OR_KEYWORD", "1"], ["b", "KEYWORD_ONLY", "2"]], None),
        ([], "lost a"),
        ([["a", "KEYWORD_ONLY", "1"]], "moved a"),
        ([["b", "POSITIONAL_OR_KEYWORD", "2"], ["a", "POSITIONAL_OR_KEYWORD", "1"]], "moved a"),
        ([["a", "POSITIONAL_OR_KEYWORD", "2"]], "changed the default of a"),
        ([["a", "POSITIONAL_OR_KEYWORD", "1"], ["b", "KEYWORD_ONLY", REQUIRED]], "requires b"),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(parameters, problem):
    old = {"is_async": False, "parameters": [["a", "POSITIONAL_OR_KEYWORD", "1"]]}
    assert next(breaks_in_call(old, old | {"parameters": parameters}), None) == problem
