"""Provider messages, read into neutral facts. Each format has a module; `formats` lists them."""

from goalkit.wire.messages.formats import FORMATS, Format, read_facts
from goalkit.wire.messages.shapes import MessageError

__all__ = ["FORMATS", "Format", "MessageError", "read_facts"]
