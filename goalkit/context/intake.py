"""Messages and summaries on their way into a context: checked, redacted and made ready to store."""

from collections.abc import Iterable

from attrs import evolve

from goalkit.context.rules.blocks import Rewritten
from goalkit.context.rules.groups import Role
from goalkit.context.rules.step import Alter, Fold, Request
from goalkit.context.stored import StoredMessage
from goalkit.core.refusal import Refusal
from goalkit.intake.redaction import Redact, Redactor
from goalkit.intake.values import text_of
from goalkit.providers.anthropic import as_request_message
from goalkit.providers.formats import Format, batch_of, parse_message
from goalkit.providers.message import has_users_words, text_of_pieces
from goalkit.providers.parts import media_count
from goalkit.providers.reading import log_unknown
from goalkit.providers.redaction import redacted_message
from goalkit.providers.shapes import MessageError, plain
from goalkit_ext import utf8_size

MESSAGE_BYTES = 16_000_000


class ContextIntake:
    """Every text that a context stores comes through here."""

    def __init__(self, format: Format, redact: Redact | None) -> None:
        self._format, self._redactor, self._redacts = format, Redactor(redact), redact is not None
        self._logged_types: set[str] = set()

    def messages(self, messages: Iterable[object]) -> list[StoredMessage]:
        """The messages numbered from 0, to be renumbered when they are committed."""
        return [self._message(message, index) for index, message in enumerate(batch_of(messages))]

    def summary(self, summary: object) -> str:
        return self._redactor.text(text_of(summary, "A summary"))

    def request(self, request: Request | Refusal) -> Request | Refusal:
        match request:
            case Fold(summary=summary, topic=topic):
                return evolve(request, summary=self.summary(summary), topic=self._redactor.text(topic))
            case Alter(edit=Rewritten(summary)):
                return evolve(request, edit=Rewritten(self.summary(summary)))
        return request

    def _message(self, given: object, index: int) -> StoredMessage:
        text, body = plain(as_request_message(given) if self._format == "anthropic" else given, index)
        if self._redacts:
            text, body = plain(redacted_message(body, self._redactor), index)
        if (size_bytes := utf8_size(text)) > MESSAGE_BYTES:
            raise MessageError(index, "", f"it takes {size_bytes} bytes as JSON, and the limit is {MESSAGE_BYTES}")
        message = parse_message(body, self._format, index)
        consequence = "It is stored and sent as it came, but may be counted wrongly and missed by a search"
        log_unknown(message.skipped(), self._format, consequence, self._logged_types)
        pieces, role = [*message.pieces()], Role(message.links().kind)
        return StoredMessage(index, text, role, text_of_pieces(pieces), media_count(body), has_users_words(pieces))
