"""The script that an agent runs for each hook: python -P -S hook_entry.py AGENT PROJECT [FLAG ...]

Users' settings hold this file's path and arguments, so neither may change. Most conversations have no goal, and must
not pay for goalkit: Python starts without `site`, and each step imports only what it needs.
"""

import os
import sys


def answer(agent: str, project: str, flags: list[str], payload: bytes) -> str:
    """The bytes are searched, since importing `json` would double the cost. A wrong match only costs time."""
    if os.environ.get("GOALKIT_TURN"):  # `goalkit run` is driving this agent, or it is a judge
        return "{}"
    from goalkit.supervise.location import HOOKS_NAME, state_folder

    folder, prefix = os.path.join(state_folder(project), HOOKS_NAME), f"{agent}-"
    keys = os.listdir(folder) if os.path.isdir(folder) else []
    sessions = [key[len(prefix) :] for key in keys if key.startswith(prefix)]
    if sessions := [session for session in sessions if os.fsencode(f'"{session}"') in payload]:
        from goalkit.supervise.hooks.spool import try_to_spool

        if any(try_to_spool(os.path.join(folder, prefix + session), session, payload) for session in sessions):
            return "{}"
    elif not (b'prompt"' in payload and b"goalkit:" in payload.lower()):
        return "{}"

    import json
    import site

    if sys.flags.no_site:
        site.main()
    from goalkit.cli.hook_call import answer_hook

    return json.dumps(answer_hook(agent, project, flags, payload))


if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    try:
        print(answer(sys.argv[1], sys.argv[2], sys.argv[3:], sys.stdin.buffer.read()))
    except Exception as error:  # such as a broken install; the agent must still be free to stop
        import json

        print(json.dumps({"systemMessage": f"goalkit failed, and the goal is not complete: {error!r}"}))
