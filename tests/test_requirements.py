"""The lower bounds shut out the releases that are known not to work."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
ALLOWED = {requirement.name: requirement.specifier for requirement in map(Requirement, PROJECT["dependencies"])}


@pytest.mark.parametrize(
    ("name", "release"),
    [
        ("attrs", "24.2.0"),  # cattrs 25.1 cannot be installed beside it
        ("msgspec", "0.20.0"),  # its DecodeError is no ValueError, so a damaged store would not be a StoreError
    ],
)
def test_a_release_that_does_not_work_is_not_allowed(name, release):
    assert release not in ALLOWED[name]
