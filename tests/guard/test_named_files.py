import shlex

import pytest

from goalkit.guard.named_files import NamedFiles
from tests.guard.projects import write

FILES = {
    **dict.fromkeys(("app.py", "judge.py", "ci/grade.py", "notes.md", "expected.txt", "out.txt", "input.csv"), "x"),
    **dict.fromkeys(("lint.toml", "run.js", "cases/1.txt", "src/a.py"), "x"),
    "all.sh": "#!/bin/sh\n# python app.py\ncd ci && python grade.py\n",
    **dict.fromkeys(("checks.py", "validator.py", "checkout/cart.py", "web/all.js"), "x"),
    "main.py": "import checks, validator\n",
    "ci/here.sh": 'python "$(dirname "$0")/grade.py"\n',
    "Makefile": "PY ?= python\ntest: unit\nunit:\n\t@$(PY) judge.py app.py input.csv\nserve:\n\tpython app.py\n",
    "ci/makefile": "all:\n\t$(MAKE) marks\nmarks:\n\tpython grade.py\n",
    "justfile": "serve:\n    python app.py\ntest:\n    node run.js\n",
    "web/package.json": '{"scripts": {"test": "node all"}}',
    "package.json": '{"scripts": {"test": "npm run unit", "unit": "node run.js", "start": "python app.py"}}',
}


@pytest.mark.parametrize(
    ("check", "guarded"),
    [
        ("python -B judge.py", "judge.py"),
        ("python judge.py app.py input.csv", "judge.py input.csv"),
        ("env A=1 uv run python -m ci.grade src", "ci/grade.py"),
        ("python -m unittest judge", "judge.py"),
        ("pytest -q judge.py::test_it --cov src --junitxml out.txt", "judge.py"),
        ("pytest -k app cases src .", "cases"),
        ("./all.sh", "all.sh ci/grade.py"),
        ("bash -ec 'sh all.sh; python judge.py'", "all.sh ci/grade.py judge.py"),
        ("sh -c 'sort notes.md > out.txt && cmp out.txt input.csv'", "input.csv"),
        ("diff expected.txt out.txt", "expected.txt"),
        ("sh -c 'python app.py < input.csv | diff - expected.txt'", "input.csv expected.txt"),
        ("sh -c 'node run.js > out.txt && grep -q 5 out.txt'", ""),
        ("sh -c 'python judge.py | grep -q OK'", "judge.py"),
        ("sh -c 'node run.js | tail'", "run.js"),
        ("make app test", "Makefile judge.py"),
        ("make -C ci", "ci/makefile ci/grade.py"),
        ("just test", "justfile run.js"),
        ("sh ci/here.sh", "ci/here.sh ci/grade.py"),
        ("npm --prefix web test", "web/all.js"),
        ("python main.py", "main.py checks.py"),
        ("python -c 'import checks; from app import add'", "checks.py"),
        ("pytest checkout", ""),
        ("pytest --doctest-modules app.py", ""),
        ("sh -c 'python -m app | grep -q 5'", ""),
        ("sh -c 'sum=$(python app.py); test $sum = 5'", ""),
        ("sh -c 'python app.py & node run.js'", "run.js"),
        ("npm test", "run.js"),
        ("ruff check --config=lint.toml app.py", "lint.toml"),
        ("grep -q -f expected.txt notes.md", "expected.txt"),
        ("python -m py_compile app.py", ""),
        ("node --check run.js", ""),
        ("test -s notes.md", ""),
        ("python missing.py", ""),
    ],
)
def test_a_file_that_judges_is_named_and_one_that_is_judged_is_not(tmp_path, check, guarded):
    write(tmp_path, FILES)
    (tmp_path / "all.sh").chmod(0o755)
    named = NamedFiles(tmp_path)
    named.read_command(shlex.split(check))
    assert {str(path.relative_to(tmp_path)) for path in named.paths if tmp_path in path.parents} == {*guarded.split()}
