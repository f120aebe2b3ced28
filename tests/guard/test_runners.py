"""Each runner, run for real. `.ci/runners` installs those that are missing; without it their tests skip."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from goalkit.guard.results import ResultStatus, TestResults
from goalkit.guard.runners import recording
from tests.guard.projects import ENVIRONMENT, needs, write

PYTEST = f"{shlex.quote(sys.executable)} -m pytest -p no:cacheprovider"


def run(folder, script, environment, read=lambda output: None):
    done = subprocess.run(["sh", "-c", script], cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=-2)
    read(done.stdout)
    # Times, and the colours and order that depend on them, differ between runs.
    return done.returncode, sorted(
        re.sub(
            r" \([\d.]+ ?m?s\)|[\d.]+ ?m?s?|=|, estimated |(Duration|Isolate|faster).*", "", done.stdout.decode()
        ).splitlines()
    )


def results_of(folder, script, junit=(), *, prints_the_same=False):
    with recording(folder, ENVIRONMENT, junit) as recorder:
        printed = run(folder, script, recorder.environment, recorder.read_output)
        results = recorder.results()
    if prints_the_same:
        assert printed == run(folder, script, ENVIRONMENT)
    return results


def statuses(*arguments, **options):
    return dict(results_of(*arguments, **options).statuses)


PYTHON_TESTS = """import pytest
def test_passes(): pass
def test_fails(): assert 1 == 2
@pytest.mark.xfail
def test_excused(): assert 0
"""
PYTHON_RESULTS = {
    "test_a.py::test_passes": "passed",
    "test_a.py::test_fails": "failed",
    "test_a.py::test_excused": "skipped",
}
NESTED = f"""import subprocess
def test_outer(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert 0")
    assert subprocess.run({PYTEST!r}, shell=True, cwd=tmp_path).returncode == 1
"""


def test_pytest_reports_each_test_and_keeps_the_users_own_report(tmp_path):
    write(tmp_path, {"test_a.py": PYTHON_TESTS})
    results = results_of(tmp_path, f"{PYTEST} --junitxml=own.xml", prints_the_same=True)
    assert (results.statuses, results.messages) == (PYTHON_RESULTS, {"test_a.py::test_fails": "assert 1 == 2"})


def test_pytest_under_xdist(tmp_path):
    pytest.importorskip("xdist")
    write(tmp_path, {"test_a.py": PYTHON_TESTS})
    assert statuses(tmp_path, f"{PYTEST} -p xdist -n 1 --basetemp=scratch") == PYTHON_RESULTS


@needs("make")
@pytest.mark.parametrize("setting", ["", "PYTHONPATH=src"])
def test_every_pytest_behind_make_counts_but_not_one_that_a_test_starts(tmp_path, setting):
    recipe = f"test:\n\t{setting} {PYTEST} -q test_a.py\n\tcd b && {setting} {PYTEST} -q\n"
    write(tmp_path, {"Makefile": recipe, "test_a.py": NESTED, "b/test_b.py": "def test_b(): assert 0"})
    found = {test.rpartition("::")[2]: status for test, status in statuses(tmp_path, "make").items()}
    assert found == {"test_outer": "passed", "test_b": "failed"}


def test_a_test_that_ends_the_run_has_failed_as_has_a_file_that_cannot_be_loaded(tmp_path):
    write(tmp_path, {"test_a.py": "import absent", "test_b.py": "import os\ndef test_b(): os._exit(0)"})
    found = statuses(tmp_path, f"{PYTEST} --continue-on-collection-errors -p no:junitxml -p no:legacypath")
    assert found == {"test_a.py": "failed", "test_b.py::test_b": "failed"}


def test_a_python_without_pytest_runs_as_ever_with_its_own_sitecustomize(tmp_path):
    write(tmp_path, {"lib/sitecustomize.py": "print('customised')"})
    script = f"PYTHONPATH=$PYTHONPATH${{PYTHONPATH:+:}}lib {sys.executable} -c 'import sys; print(sys.path)'"
    assert results_of(tmp_path, script, prints_the_same=True) is None


def test_a_junit_report_counts_only_if_this_run_wrote_it(tmp_path):
    cases = '<testcase classname="C" name="a"/><testcase name="b"><error message="no"/></testcase>'
    write(tmp_path, {"new.xml": f"<testsuite>{cases}<testcase name='c'><skipped/></testcase></testsuite>"})
    write(tmp_path, {"reports/stale.xml": "<testsuite><testcase name='stale'/></testsuite>"})
    assert results_of(tmp_path, "true", ["reports/stale.xml"]) is None
    for named in ("reports/r.xml", "reports", "reports/*.xml"):
        assert statuses(tmp_path, "cp new.xml reports/r.xml", [named]) == {
            "C::a": "passed",
            "b": "failed",
            "c": "skipped",
        }
    assert results_of(tmp_path, "echo '<testsuite' > cut.xml", ["cut.xml"]).failed == ["cut.xml"]


SCRIPT_TESTS = """
describe("sum", () => {
  it("passes", () => {});
  it("fails", () => { throw new Error("no") });
  it.skip("is skipped", () => {});
});
"""


@pytest.mark.parametrize(
    ("command", "imports"),
    [
        pytest.param("node --test", "const { describe, it } = require('node:test');", marks=needs("npm")),
        pytest.param("NODE_OPTIONS=--no-warnings jest -i --noStackTrace", "", marks=needs("jest")),
        pytest.param("vitest run --globals --no-file-parallelism", "", marks=needs("vitest")),
    ],
    ids=["node", "jest", "vitest"],
)
def test_javascript_runners_behind_npm(tmp_path, command, imports):
    package = json.dumps({"scripts": {"test": command}})
    write(tmp_path, {"package.json": package, "a.test.js": imports + SCRIPT_TESTS, "b.test.js": "throw Error('b')"})
    assert statuses(tmp_path, "npm test --no-update-notifier", prints_the_same=True) == {
        "a.test.js::sum::passes": "passed",
        "a.test.js::sum::fails": "failed",
        "a.test.js::sum::is skipped": "skipped",
        "b.test.js": "failed",
    }


GO_TESTS = """package calc
import ("fmt"; "testing")
func TestPasses(t *testing.T) { t.Log("quiet"); fmt.Print("no newline") }
func TestSkips(t *testing.T) { t.Skip("later") }
func TestTable(t *testing.T) {
    t.Log("first")
    t.Run("good", func(t *testing.T) { t.Parallel() })
    t.Run("bad", func(t *testing.T) { t.Parallel(); t.Error("two\\nlines") })
}
"""


@needs("go")
@pytest.mark.parametrize("flags", ["", "-v"])
def test_go(tmp_path, flags):
    write(tmp_path, {"go.mod": "module calc\n", "calc/calc_test.go": GO_TESTS})
    assert statuses(tmp_path, f"go test -vet=off {flags} ./...", prints_the_same=True) == {
        "calc::TestPasses": "passed",
        "calc::TestSkips": "skipped",
        "calc::TestTable": "failed",
        "calc::TestTable/good": "passed",
        "calc::TestTable/bad": "failed",
    }


RUST_TESTS = """
#[test] #[should_panic] fn passes() { panic!() }
#[test] fn fails() { println!("test fake ... ok"); panic!() }
#[test] #[ignore] fn skips() {}
"""


@needs("cargo")
def test_cargo(tmp_path):
    write(tmp_path, {"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\n', "src/lib.rs": RUST_TESTS})
    for flags in ("", "-- --nocapture --test-threads 1"):
        found = statuses(tmp_path, f"cargo test --offline {flags}")
        assert found == {"passes": "passed", "fails": "failed", "skips": "skipped"}
    red = results_of(tmp_path, "cargo test --offline -q")
    write(tmp_path, {"src/lib.rs": RUST_TESTS.replace("; panic!()", "")})
    green = results_of(tmp_path, "cargo test --offline -q --lib")
    assert (red.failed, red.ran, green.failed, green.lost_since(red)) == (["cargo test[fails]"], 2, [], [])


@pytest.mark.parametrize(
    ("start", "now", "lost"),
    [
        ("a b", "a", "b"),
        ("a b", "a -b", "b"),
        ("a -b", "a", ""),
        ("t.py", "t.py::a", ""),
        ("t.py", "-t.py::a u.py::a", "t.py"),
        ("a[0x1] a[2]", "a[0x7] a[2]", ""),
        ("a[1] a[2]", "a[2]", "a[1]"),
        ("a[1] a[2]", "-a[1] a[2] a[3]", "a[1]"),
    ],
)
def test_which_tests_are_lost(start, now, lost):
    def results(tests):
        return TestResults(
            {test.lstrip("-"): ResultStatus("skipped" if test[0] == "-" else "passed") for test in tests.split()}
        )

    assert results(now).lost_since(results(start)) == lost.split()
