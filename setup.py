"""Compiles the kernels. Everything else about the package is in pyproject.toml.

A failed compile leaves the pure-Python twins in charge, unless GOALKIT_REQUIRE_EXTENSIONS is set.
"""

import os
import sys
from glob import glob

from setuptools import Extension, setup

speedups = Extension(
    "goalkit_ext._speedups",
    ["goalkit_ext/_speedups.pyx"],
    depends=sorted(glob("goalkit_ext/*.pxi")),
    # Many Pythons are built with -O2, at which GCC does not vectorise these loops.
    extra_compile_args=[] if sys.platform == "win32" else ["-O3"],
    optional=not os.environ.get("GOALKIT_REQUIRE_EXTENSIONS"),
)

setup(ext_modules=[speedups])
