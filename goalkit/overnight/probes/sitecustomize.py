"""Python loads this at its start, in a trial run of a check. It notes any code that runs from the main checkout."""

import os
import sys


def _watch() -> None:
    checkout, note = os.environ["GOALKIT_PROBE_CHECKOUT"], os.environ["GOALKIT_PROBE_NOTE"]
    # A virtual environment may lie in the checkout, and serve the worktree as well.
    prefixes = [os.path.join(os.path.realpath(prefix), "") for prefix in (sys.prefix, sys.base_prefix)]
    tools = tuple(folder for folder in prefixes if folder.startswith(checkout) and folder != checkout)

    def on_event(event: str, arguments: "tuple[object, ...]") -> None:
        if event == "exec" and os.path.isfile(name := getattr(arguments[0], "co_filename", "")):
            path = os.path.realpath(name)
            if path.startswith(checkout) and not path.startswith(tools) and "/site-packages/" not in path:
                with open(note, "ab") as file:
                    file.write(os.fsencode(path) + b"\0")

    sys.addaudithook(on_event)


def _load_the_module_that_this_hides() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    _watch()
    _load_the_module_that_this_hides()
