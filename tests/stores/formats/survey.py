"""What the maker of a fixture writes down, and the tests compare."""

import io
import json

import goalkit
from goalkit.context.stored import CHANGES, MESSAGES
from goalkit.conversations.contents import DOCUMENTS
from goalkit.stores.format.codecs import Array, Converted, Nullable, Scalar, Word
from goalkit.stores.format.goal import JOURNAL, PAST_GOALS, RECORDS
from goalkit.stores.format.tables import REQUIRED, Choice, Row, Table
from goalkit.tools.reports import goal_json, record_json

PARTS = [*DOCUMENTS, RECORDS, JOURNAL, PAST_GOALS, MESSAGES, CHANGES]


def exported(store, key="chat"):
    goalkit.export_conversation(store, key, file := io.BytesIO())
    return file.getvalue()


def load(store, data, **options):
    return goalkit.import_conversation(store, io.BytesIO(data), **options)


def contents_of(store):
    """Each conversation as a host sees it, in JSON values."""
    contents = {key: _contents(store, key, goal) for key, goal in goalkit.list_conversations(store)}
    return json.loads(json.dumps(contents))


def _contents(store, key, goal):
    runtime, context = goalkit.Runtime(store, key), goalkit.Context(store, key)
    history = runtime.history()
    refs = [ref for entry in history if entry.cause in ("evidence", "user_message") for ref in entry.detail.split()]
    return {
        "goal": goal and goal_json(goal),
        "causes": [entry.cause for entry in history],
        "records": [record_json(runtime.evidence(ref)) for ref in refs if ref[1:].isdigit()],
        "folded": context.originals("b2") if context.view() else None,
        "goals": [goal_json(each) for each in runtime.goals()],
        "requests": [json.loads(each.request.to_json()) for each in runtime.verifications()],
    }


def codecs_in(codec):
    """The codec, and all those inside it."""
    yield codec
    if isinstance(codec, Table):
        inner = [field.codec for field in codec.fields.values()]
    else:
        inner = codec.tables.values() if isinstance(codec, Choice) else filter(None, [getattr(codec, "inner", None)])
    for each in inner:
        yield from codecs_in(each)


def outline_of_the_format():
    """A line for each stored path, with its type and its default. It names no class and no attribute."""
    seen = {}
    return [line for part in PARTS for line in _lines(part.name, part.codec, REQUIRED, seen)]


def _lines(path, codec, default, seen):
    suffix = "" if default is REQUIRED else f" = {json.dumps(default)}"
    if isinstance(codec, Nullable | Array | Converted):
        yield from _lines(path + {Nullable: "?", Array: "[]", Converted: ""}[type(codec)], codec.inner, default, seen)
    elif isinstance(codec, Scalar | Word):
        yield f"{path}: {codec.name if isinstance(codec, Scalar) else ' | '.join(codec.members)}{suffix}"
    elif seen.setdefault(codec, path) != path:
        yield f"{path}: as {seen[codec]}{suffix}"
    elif isinstance(codec, Choice):
        yield f"{path}: tagged by {codec.tag_name}{suffix}"
        for tag, table in codec.tables.items():
            yield from _lines(f"{path}({tag})", table, REQUIRED, seen)
    elif isinstance(codec, Table):
        yield f"{path}: {'a row' if isinstance(codec, Row) else 'an object'}{suffix}"
        for name, field in codec.fields.items():
            yield from _lines(f"{path}.{name}", field.codec, field.default, seen)
    else:
        yield f"{path}: a count or a usage{suffix}"
