"""Noticing a check that would test the main checkout, and so would never see the work that is done in a worktree."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from goalkit.process.running import run_process
from goalkit.supervise.requirements import Check, Requirements
from goalkit.workspace import git
from goalkit.workspace.worktrees import Worktree

_SCRIPT_BYTES = 1_000_000
_RECIPES = {"make": "Makefile", "just": "justfile", **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "package.json")}
# Python's own search path is left to the trial run, since the worktree's modules may come first in it.
_SEARCH_PATHS = ("NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "BUNDLE_GEMFILE", "GOWORK")


def ways_into_the_checkout(
    worktree: Worktree, folder: Path, requirements: Requirements, should_stop: Callable[[], bool]
) -> Iterator[str]:
    """Each cause, with its cure. `folder` is where the checks run. The costly looks come last."""
    checkout = worktree.checkout
    titles = dict.fromkeys(requirements.held_out, "a held-out check")
    titles |= {check: f"the check `{check.name}`" for check in requirements.all_checks}
    for check, title in titles.items():
        for place in _places_that_name(checkout, check, folder):
            yield f"{title} would test the main checkout, which {place}. Use a path relative to the project."
    for link in _links_into(checkout, worktree.path):
        yield (
            f"the checks would test the main checkout, since {link} in the worktree is a link into it. "
            "Have --setup install the worktree's own."
        )
    # A held-out check gets no trial run, which could leave its traces where the agent will work.
    for check in requirements.all_checks:
        if module := _python_run_from(checkout, check, folder, requirements.check_timeout_seconds, should_stop):
            yield (
                f"{titles[check]} tests the main checkout, and not the worktree: Python ran {module}, as it does "
                "through an editable install or PYTHONPATH. Have --setup make an environment in the worktree, "
                "and run the check with that; or begin the check with a relative path, as in PYTHONPATH=src."
            )


def _places_that_name(checkout: Path, check: Check, folder: Path) -> Iterator[str]:
    environment = check.environment
    program = shutil.which(check.words[0], path=environment.get("PATH")) if "/" not in check.words[0] else None
    texts = {
        "it names": " ".join([*check.words, *(value for name, value in check.variables if name != "PATH")]),
        "PATH leads to": program or "",
        **{f"{name} names": environment.get(name, "") for name in _SEARCH_PATHS},
    }
    for word in {*check.words, *" ".join(check.words).split()}:
        with suppress(OSError, ValueError):
            script = folder / _RECIPES.get(word, word)
            if script.is_file() and script.stat().st_size < _SCRIPT_BYTES and not _is_a_tool(script, checkout):
                texts[f"{script.name} names"] = script.read_text(errors="replace")
    for place, text in texts.items():
        # A script's relative paths may start from anywhere, but the check's own start from its folder.
        start = r"(?:\.\./|/)" if place == "it names" else "/"
        paths = re.findall(rf"(?<![\w./-])(?:{re.escape(str(checkout))}|{start})[^\s'\"`:;,()<>|&\0]*", text)
        for path in {*paths}:
            is_inside = Path(os.path.realpath(folder / path)).is_relative_to(checkout)
            if is_inside and not _is_a_tool(folder / path, checkout):
                yield f"{place}: {path}"


def _is_a_tool(path: Path, checkout: Path) -> bool:
    """Whether it lies in a virtual environment, or in git's own folder."""
    folders = [each for each in (path, *path.parents) if each != checkout]
    return any(each.name == ".git" or os.path.exists(each / "pyvenv.cfg") for each in folders)


def _links_into(checkout: Path, top: Path) -> Iterator[str]:
    """A link to what git does not track, such as data or a .env, is harmless. Packages hold links of their own."""
    for folder, folders, files in os.walk(top):
        for link in filter(os.path.islink, (os.path.join(folder, name) for name in (*folders, *files))):
            target = Path(os.path.realpath(link))
            if target.is_relative_to(checkout) and (
                "node_modules" in target.relative_to(checkout).parts
                or git.ask(checkout, "--literal-pathspecs", "ls-files", "--", str(target))
            ):
                yield os.path.relpath(link, top)


def _python_run_from(
    checkout: Path, check: Check, folder: Path, timeout_seconds: float, should_stop: Callable[[], bool]
) -> str:
    """Run the check once, and give the first file of the checkout that any Python in it ran."""
    environment = check.environment
    search_path = filter(None, [str(Path(__file__).with_name("probes")), environment.get("PYTHONPATH")])
    with tempfile.NamedTemporaryFile() as note, suppress(OSError):  # its first real run reports that it cannot start
        environment |= {
            "PYTHONPATH": os.pathsep.join(search_path),
            "PYTHONDONTWRITEBYTECODE": "1",
            "GOALKIT_PROBE_CHECKOUT": os.path.join(checkout, ""),
            "GOALKIT_PROBE_NOTE": note.name,
        }
        run_process(
            check.words,
            output_bytes=1_000,
            timeout_seconds=timeout_seconds,
            cwd=folder,
            env=environment,
            should_stop=lambda: should_stop() or os.path.getsize(note.name) > 0,
        )
        return os.fsdecode(note.read().partition(b"\0")[0])
    return ""
