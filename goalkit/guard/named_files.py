"""The files that a check names, less those that it only examines.

`python verify.py` runs a file, and `diff expected.txt out.txt` holds one up as the truth: those are guarded.
`ruff check app.py` and `grep -q TODO notes.md` name the very file that the agent is meant to change.
"""

import glob
import itertools
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from goalkit.guard.conventions import SOURCE_SUFFIXES, TOOL_SETTINGS, is_judging, is_only_judging
from goalkit.guard.scripts import Recipes, SimpleCommand, package_scripts, simple_commands

_SHELL = re.compile(r"(?:ba|da|z|k)?sh")
_INTERPRETER = re.compile(r"(?:python|pypy)[\d.]*|node|deno|bun|tsx|ts-node|ruby|perl|php|lua|Rscript|julia|source|\.")
_RUNNER = re.compile(r"pytest|py\.test|unittest|nose2|jest|vitest|mocha|ava|rspec|phpunit|bats|prove")
_COMPARER = re.compile(r"diff|cmp|comm|(?:sha\d*|md5)sum")
_EXAMINER = re.compile(
    r"test|\[\[?|[ef]?grep|rg|wc|ls|stat|cat|head|tail|sort|find|file|jq|yq|xmllint|git|echo|printf|rm|touch|mkdir"
    r"|ruff|mypy|pyright|flake8|pylint|black|isort|py_compile|compileall|json\.tool|doctest|eslint|prettier|biome|tsc"
    r"|gofmt|rustfmt|rubocop|shellcheck|yamllint|markdownlint(?:-cli2?)?|codespell|vale|hadolint|pdflatex|latexmk"
)
_PACKAGE_MANAGER = re.compile(r"npm|pnpm|yarn|bun")
_SETTINGS_FLAG = re.compile(r"--(?:[\w-]*config[\w-]*|rcfile|require|import|settings|schema|rules|file|from-file)")
_RULE_FILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile", ".justfile")}
_OWN_FOLDER = re.compile(r"""\$\(dirname (?:-- )?"?\$(?:0|\{0\}|\{?BASH_SOURCE(?:\[0\])?\}?)"?\)|\$\{0%/\*\}""")
_MAX_DEPTH = 4
_SCRIPT_CHARS = 100_000


class NamedFiles:
    """Reads commands, and the shell scripts and package scripts that they start.

    `paths` are the files and folders to guard. `tools` are the programs and scripts that have settings of their own.
    `stand_ins` do not exist, and would come before a program on PATH, or make a make target look up to date.
    `awaited` are named and do not exist, so the work is meant to make them.
    """

    def __init__(self, folder: Path) -> None:
        self.paths: set[Path] = set()
        self.tools: set[str] = set()
        self.stand_ins: set[Path] = set()
        self.awaited: set[Path] = set()
        self._folder = folder
        self._scripts_read: set[str] = set()

    def read_command(self, words: Sequence[str], depth: int = 0) -> None:
        self.tools.update(name for name in map(os.path.basename, words) if name in TOOL_SETTINGS)
        self.tools.update("doctest" for word in words if "doctest" in word)
        if words and words[0] == "cd":
            self._folder = self._path(words[-1])
            return
        # What comes before the program may be `env X=1`, `uv run` or `timeout 60`.
        for index, word in enumerate(words):
            if self._read_program(word, words[index + 1 :], depth, is_first=index == 0):
                return
        self._read_arguments(words[1:], depth)

    def _read_program(self, word: str, arguments: Sequence[str], depth: int, *, is_first: bool) -> bool:
        """Read the command that begins at `word`, and say whether one does."""
        name = os.path.basename(word)
        if is_first or _RUNNER.fullmatch(name):
            self._add_program(word, depth)
        if _PACKAGE_MANAGER.fullmatch(name):
            with self._inside(_value_of(arguments, "--prefix", "--cwd", "--dir", "-C")):
                self._read_package_scripts(arguments, depth)
        if _SHELL.fullmatch(name) or _INTERPRETER.fullmatch(name):
            self._read_interpreter(name, arguments, depth)
        elif _RUNNER.fullmatch(name):
            self._read_arguments(arguments, depth, runs_them="--doctest-modules" not in arguments)
        elif name in _RULE_FILES:
            with self._inside(_value_of(arguments, "-C", "--directory")):
                self._read_recipes(name, arguments, depth)
        elif _COMPARER.fullmatch(name):
            truths = [word for word in arguments if is_judging(word)]
            self._read_arguments(truths or arguments, depth, runs_them=True)
        elif _EXAMINER.fullmatch(name) and (is_first or name != "test"):
            self._read_arguments(arguments, depth, examines_them=True)
            if name.endswith(("grep", "jq")) and (patterns := _value_of(arguments, "-f")):
                self._add(patterns)
        elif "/" in word and self._is_executable(self._path(word)):
            self._add_program(word, depth)
            self._read_arguments(arguments, depth)
        else:
            return False
        return True

    def _read_interpreter(self, name: str, arguments: Sequence[str], depth: int) -> None:
        is_shell = bool(_SHELL.fullmatch(name)) or name in ("source", ".")
        for index, word in enumerate(arguments):
            rest = arguments[index + 1 :]
            if is_shell and rest and re.fullmatch(r"-[a-z]*c", word):
                return self._read_script(rest[0], depth)
            if rest and word == "-c" and name.startswith("py"):
                return self._add_imports(rest[0])
            if rest and (word == "-m" or _SETTINGS_FLAG.fullmatch(word) or word == "-r"):
                self._add_module(rest[0])
                if word == "-m":
                    return self.read_command(rest, depth)
            elif (name, word) in (("node", "--check"), ("php", "-l"), ("ruby", "-c")) or (is_shell and word == "-n"):
                return None  # it checks the syntax, and runs nothing
            elif os.path.isfile(path := self._path(word)) or (
                name == "node" and os.path.isfile(path := self._path(f"{word}.js"))
            ):
                self.paths.add(path)
                if is_shell:
                    self._read_script_file(path, depth + 1)
                elif path.suffix == ".py":
                    with self._inside(str(path.parent)):
                        self._add_imports(self._text(path))
                return self._read_arguments(rest, depth, runs_them="--test" in arguments)
            else:
                self.awaited.add(self._path(word))
        return None

    def _read_arguments(
        self, arguments: Sequence[str], depth: int, *, runs_them: bool = False, examines_them: bool = False
    ) -> None:
        for before, word in zip(("", *arguments), arguments, strict=False):
            flag, _, value = word.partition("=") if word.startswith("-") else (before, "", word)
            if _SETTINGS_FLAG.fullmatch(flag):
                self._add(value)
            elif examines_them or re.fullmatch(r"-[okmt]|--(?:junit|out|report|log|cov|result|basetemp).*", flag):
                continue  # the check writes or measures this one, or selects tests by it
            elif runs_them:
                self._add(value)
                self._add_module(value)
            elif is_judging(value) or not (depth or value.endswith(SOURCE_SUFFIXES)):
                self._add(value)

    def _read_script(self, script: str, depth: int) -> None:
        if depth > _MAX_DEPTH or len(script) > _SCRIPT_CHARS or script in self._scripts_read:
            return
        self._scripts_read.add(script)
        commands = simple_commands(script)
        with self._inside("."):
            for command, following in itertools.zip_longest(commands, commands[1:]):
                is_tested = command.is_tested or (following and _is_examined_by(command, following))
                self.read_command(_without_the_program(command.words) if is_tested else command.words, depth)
        self.paths -= {self._path(name) for command in commands for name in command.outputs}

    def _read_script_file(self, path: Path, depth: int) -> None:
        self._read_script(
            _OWN_FOLDER.sub(lambda _: os.path.relpath(path.parent, self._folder), self._text(path)), depth
        )

    def _read_recipes(self, program: str, arguments: Sequence[str], depth: int) -> None:
        names = filter(None, (_value_of(arguments, "-f", "--file", "--justfile"), *_RULE_FILES[program]))
        if (file := next(filter(os.path.isfile, map(self._path, names)), None)) is None:
            return
        self.paths.add(file)
        recipes = Recipes(self._text(file))
        for target in recipes.targets_run(arguments):
            for line in recipes.lines_of(target):
                self._read_script(line, depth + 1)
            if (
                program == "make"
                and target.isalpha()
                and is_judging(target)
                and recipes.is_skipped_if_it_exists(target)
            ):
                self.stand_ins.add(self._path(target))

    @contextmanager
    def _inside(self, folder: str) -> Iterator[None]:
        before, self._folder = self._folder, self._path(folder)
        try:
            yield
        finally:
            self._folder = before

    def _read_package_scripts(self, arguments: Sequence[str], depth: int) -> None:
        with suppress(ValueError, TypeError, AttributeError):
            for name, script in package_scripts(json.loads(self._text(self._path("package.json"))), arguments).items():
                self.tools.add(name)
                self._read_script(str(script), depth + 1)

    def _add_program(self, word: str, depth: int) -> None:
        """Guard a program that is a script. A compiled one is rebuilt or upgraded by honest work."""
        if "/" not in word and not depth and (program := shutil.which(word)):
            places = (os.path.join(folder, word) for folder in os.get_exec_path())
            self.stand_ins.update(map(self._path, itertools.takewhile(lambda place: place != program, places)))
        for found in (word,) if "/" in word else (f"node_modules/.bin/{word}", shutil.which(word)):
            if found and self._is_executable(path := self._path(found)) and "\0" not in (text := self._text(path)):
                self.paths.update([path] if text else [])
                if "/" in word and re.match(r"#!.*sh\b", text):
                    self._read_script_file(path, depth + 1)

    def _add_imports(self, source: str) -> None:
        for module in filter(is_only_judging, re.findall(r"\b(?:import|from) ([\w.]+)", source)):
            self._add_module(module)

    def _add_module(self, name: str) -> None:
        if re.fullmatch(r"\w+(?:\.\w+)*", name):
            for suffix in (".py", "/__main__.py"):
                self._add(name.replace(".", "/") + suffix)
        elif os.path.isfile(self._path(name)):
            self._add(name)

    def _add(self, word: str) -> None:
        name = word.partition("::")[0]
        for each in {name, *(glob.glob(name, root_dir=self._folder) if "*" in name else ())}:
            path = self._path(each)
            is_truth = os.path.isdir(path) and is_only_judging(os.path.basename(each.rstrip("/")))
            if is_truth or os.path.isfile(path):
                self.paths.add(path)
            elif not os.path.lexists(path):
                self.awaited.add(path)

    def _path(self, word: str) -> Path:
        return Path(os.path.normpath(self._folder / word))

    @staticmethod
    def _is_executable(path: Path) -> bool:
        return os.path.isfile(path) and os.access(path, os.X_OK)

    @staticmethod
    def _text(path: Path) -> str:
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_SCRIPT_CHARS + 1)
        except OSError:
            return ""


def _value_of(arguments: Sequence[str], *flags: str) -> str:
    words = (part for word in arguments for part in word.split("=", 1))
    return next((value for flag, value in itertools.pairwise(words) if flag in flags), "")


def _without_the_program(words: Sequence[str]) -> list[str]:
    """A program whose output or service is judged is the one that the agent works on."""
    return [
        word
        for before, word in itertools.pairwise(("", *words))
        if is_judging(word) or not (word.endswith(SOURCE_SUFFIXES) or before == "-m")
    ]


def _is_examined_by(command: SimpleCommand, following: SimpleCommand) -> bool:
    program = following.words[0]
    reads_it = command.is_piped or not {*command.outputs}.isdisjoint(following.words)
    return reads_it and bool(_COMPARER.fullmatch(program) or program.endswith("grep"))
