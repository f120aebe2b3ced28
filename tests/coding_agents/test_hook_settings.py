import json

import pytest

from goalkit.coding_agents.hook_settings import OUR_SCRIPT, empty_parts, read_settings, with_hooks, without_hooks

THEIRS = {"hooks": [{"type": "command", "command": "say done // or not"}]}
OURS = {"hooks": [{"type": "command", "command": f"python /x/{OUR_SCRIPT}"}]}
ENTRIES = {"SessionStart": OURS, "Stop": OURS}
FULL = {"model": "模型", "hooks": {"Stop": [THEIRS], "Notification": []}, "env": {}}


@pytest.mark.parametrize("dress", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "\n",
        "{}",
        "{\n}\n",
        "// Only this.",
        "{ /* none yet */ }",
        '{"hooks": {}}',
        '{"hooks": {"Stop": [ ]}, "a": 1.50}',
        '{\n  "hooks": {\n    // none yet\n  }\n}',
        '// Above.\n{\n\t"a": "\\u00e9 /* \\" */" // Beside.\n\t// Below.\n}\n// After.',
        '{"url": "http://a", "b": [1,2]}',
        '{"a": 1, "a": 2 /* twice */}',
        json.dumps(FULL),
        json.dumps(FULL, indent=4, ensure_ascii=False) + "\n",
    ],
)
def test_adding_and_removing_gives_the_same_text(text, dress):
    before = dress(text)
    added = with_hooks(before, ENTRIES)
    old, new = read_settings(before.encode()), read_settings(added.encode())
    assert new["hooks"]["Stop"] == [*old.get("hooks", {}).get("Stop", []), OURS]
    assert {**new, "hooks": None} == {**old, "hooks": None}
    assert with_hooks(added, ENTRIES) == added
    assert without_hooks(added, empty_parts(before)) == before


def test_a_file_that_held_only_our_hooks_goes():
    assert without_hooks(with_hooks("", ENTRIES), {}) is None


@pytest.mark.parametrize(
    "groups", ["OURS, THEIRS", "// Note.\nOURS, THEIRS", "THEIRS, // Note.\nOURS", "OURS,THEIRS,OURS", "SHARED"]
)
def test_what_the_user_has_added_since_stays(groups):
    shared = {"hooks": OURS["hooks"] + THEIRS["hooks"]}
    for name, group in ("OURS", OURS), ("THEIRS", THEIRS), ("SHARED", shared):
        groups = groups.replace(name, json.dumps(group))
    left = without_hooks(f'{{"hooks": {{"Stop": [{groups}]}}}}', {})
    assert read_settings(left.encode()) == {"hooks": {"Stop": [THEIRS]}}
    assert ("Note" in left) == ("Note" in groups)
