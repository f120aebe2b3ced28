"""A pytest plugin that chooses the tests of each pass of .ci/run, and deals them out to workers."""

import os
import zlib
from pathlib import Path

import pytest

# The kernels' own tests, and those of the hook that imports the kernels with nothing else on the path.
_IN_EVERY_SAMPLE = "tests/ext/", "tests/supervise/hooks/test_entry.py"


def pytest_addoption(parser):
    parser.addoption("--once", type=Path, help="a file of the tests that have passed: leave them out, and add to it")
    parser.addoption("--sample", type=int, default=1, help="run the kernels' tests, and one in so many of the rest")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Many tests wait for a process or a server, so there is one more worker than there are cores."""
    return min(os.cpu_count() or 1, 15) + 1


def pytest_configure(config):
    # The tests of one file share costly fixtures, such as the explorer's graphs, so one worker takes them all.
    if getattr(config.option, "dist", None) == "load":
        config.option.dist = "loadfile"


def pytest_collection_modifyitems(config, items):
    file, one_in = config.option.once, config.option.sample
    passed = set(file.read_text("utf-8").split("\n")) if file and file.exists() else set()
    items[:] = [
        item
        for item in items
        if item.nodeid not in passed
        and (item.nodeid.startswith(_IN_EVERY_SAMPLE) or zlib.crc32(item.nodeid.encode()) % one_in == 0)
    ]


def pytest_terminal_summary(terminalreporter, config):
    if config.option.once and not hasattr(config, "workerinput"):
        with config.option.once.open("a", encoding="utf-8") as file:
            file.writelines(f"{report.nodeid}\n" for report in terminalreporter.stats.get("passed", ()))
