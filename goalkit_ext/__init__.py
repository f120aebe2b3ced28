"""Measure and cut text in bytes, without encoding it.

`BACKEND` is `"cython"`, or `"python"` if the extension was not built or `GOALKIT_NO_EXTENSIONS` is set.
Both give the same results. A lone surrogate counts as three bytes and never raises.
"""

from goalkit_ext.kernels import BACKEND, json_size, truncate_utf8, truncate_utf8_tail, utf8_size

__all__ = ["BACKEND", "json_size", "truncate_utf8", "truncate_utf8_tail", "utf8_size"]
