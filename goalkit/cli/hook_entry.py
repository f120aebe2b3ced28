"""The script that an agent runs for each hook: python -P -S hook_entry.py AGENT PROJECT [FLAG ...]

Users' settings hold this file's path and arguments, so neither may change. Most conversations have no goal, and must
not pay for goalkit: Python starts without `site`, and nothing is imported until the payload could concern a goal.
"""

import os
import sys

sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
from goalkit.supervise.location import state_folder


def could_concern_a_goal(agent: str, project: str, payload: bytes) -> bool:
    """A search of the bytes, since importing `json` would double the cost. A wrong yes only costs time."""
    if os.environ.get("GOALKIT_TURN"):  # `goalkit run` is driving this agent
        return False
    if b'prompt"' in payload and b"goalkit:" in payload.lower():
        return True
    try:
        keys = os.listdir(os.path.join(state_folder(project), "hooks"))
    except OSError:
        return False
    return any(key.startswith(f"{agent}-") and os.fsencode(key[len(agent) + 1 :]) in payload for key in keys)


def answer(agent: str, project: str, flags: list[str], payload: bytes) -> str:
    import json
    import site

    try:
        site.main()
        from goalkit.cli.hook_call import answer_hook

        return json.dumps(answer_hook(agent, project, flags, payload))
    except Exception as error:  # such as a broken install; the agent must still be free to stop
        return json.dumps({"systemMessage": f"goalkit failed, and the goal is not complete: {error!r}"})


if __name__ == "__main__":
    agent, project, *flags = sys.argv[1:]
    payload = sys.stdin.buffer.read()
    print(answer(agent, project, flags, payload) if could_concern_a_goal(agent, project, payload) else "{}")
