"""What is stored for a context: a small header, and two logs. They are the same in formats 1 and 2."""

from operator import attrgetter

from attrs import frozen

from goalkit.context.rules.blocks import BlockChange, Folded, Restored, Retired, Rewritten, RolledBack
from goalkit.context.rules.groups import Role
from goalkit.context.rules.spans import Span
from goalkit.stores.format.codecs import COUNT, FLAG, POSITIVE, TEXT, Array, Word
from goalkit.stores.format.parts import document_of, log_of
from goalkit.stores.format.tables import Choice, Row, Table


@frozen
class ContextHeader:
    """`identity` is new for each conversation, so that one begun again under an old key is told apart."""

    identity: str
    format: str
    message_count: int = 0
    change_count: int = 0


@frozen
class StoredMessage:
    """A message as it came in, and what it says, so that searching and measuring need not parse it."""

    number: int
    json: str
    role: Role
    text: str
    media_count: int
    has_users_words: bool


_HEADER = Table(ContextHeader, identity=TEXT, format=TEXT, message_count=COUNT, change_count=COUNT)
_MESSAGE = Table(
    StoredMessage,
    number=POSITIVE,
    json=TEXT,
    role=Word(Role, "system user assistant tool"),
    text=TEXT,
    media_count=COUNT,
    has_users_words=FLAG,
)
_SPAN = Row(Span, first=POSITIVE, last=COUNT)
_EDIT = Choice(
    "kind",
    folded=Table(Folded, spans=Array(_SPAN), children=Array(POSITIVE), topic=TEXT, summary=TEXT, range_tokens=COUNT),
    rewritten=Table(Rewritten, summary=TEXT),
    rolled_back=Table(RolledBack),
    retired=Table(Retired),
    restored=Table(Restored),
)
_CHANGE = Table(BlockChange, block=POSITIVE, edit=_EDIT, disturbed=_SPAN)

CONTEXT = document_of("context", _HEADER)
MESSAGES = log_of("context_messages", _MESSAGE, attrgetter("text"))
CHANGES = log_of("context_changes", _CHANGE)
