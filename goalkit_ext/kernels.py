"""Internal: picks the backend, and offers all its kernels. Only what `goalkit_ext` exports is public."""

import os

TYPE_CHECKING = False  # a hook imports this module after every tool call, and `typing` is slow to import

if TYPE_CHECKING or os.environ.get("GOALKIT_NO_EXTENSIONS"):
    from goalkit_ext import _twins as _backend
else:
    try:
        from goalkit_ext import _speedups as _backend
    except ImportError:
        from goalkit_ext import _twins as _backend

# Bound directly: a Python wrapper would cost more than most of these calls do.
BACKEND = _backend.BACKEND
utf8_size = _backend.utf8_size
json_size = _backend.json_size
truncate_utf8 = _backend.truncate_utf8
truncate_utf8_tail = _backend.truncate_utf8_tail
truncate_json = _backend.truncate_json
truncate_json_tail = _backend.truncate_json_tail
fields_size = _backend.fields_size
catalog_size = _backend.catalog_size
has_surrogate = _backend.has_surrogate
count_tokens = _backend.count_tokens
mask_volatile = _backend.mask_volatile
WordFinder = _backend.WordFinder
evolve = _backend.evolve
speed_up_constructor = _backend.speed_up_constructor
