"""What every provider's message can tell, and the edits that a context's view makes to one.

Each format has a subclass for each of its kinds of message. The subclass's fields are checked when the message is
read, and every decision is made from those fields. `body` is kept only to be sent on, so that unknown fields
survive. An edit returns a new body, or `body` itself if it changes nothing; it never mutates one.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Literal, TypeAlias

from attrs import field, frozen

from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled, UserSaid
from goalkit.core.text import is_blank
from goalkit.providers.parts import Piece
from goalkit.providers.shapes import Json

# A message is "tool" only if it holds nothing but results.
Kind: TypeAlias = Literal["system", "user", "assistant", "tool"]

# From a tool's name and a call's arguments, the arguments to show.
EditArguments: TypeAlias = Callable[[str, object], object]
# The text to show for each of `Message.tool_results`. None leaves that one as it is.
ResultTexts: TypeAlias = Sequence[str | None]


@frozen
class PendingCall:
    """A call that the host must answer next. `type` is the API's name for it, where the API has several."""

    id: str
    is_programmatic: bool = False
    type: str = ""


@frozen
class Result:
    """What a tool gave."""

    call_id: str
    text: str


@frozen
class Links:
    """How a message belongs with its neighbours."""

    kind: Kind
    calls: tuple[PendingCall, ...] = ()
    # The ids of the calls of that kind that it answers.
    answers: tuple[str, ...] = ()
    # The ids of calls that the provider lets stay open over several replies, and of those that this message ends.
    opens: tuple[str, ...] = ()
    closes: tuple[str, ...] = ()
    # Whether it is one of several items in which a reply may come, and whether it is refused without the next one.
    is_item: bool = False
    needs_next_item: bool = False


@frozen
class Message:
    body: Json = field(kw_only=True, repr=False)

    def pieces(self) -> Iterable[Piece]:
        """What it says, in order."""
        raise NotImplementedError

    def links(self) -> Links:
        raise NotImplementedError

    def tool_results(self) -> Sequence[Result]:
        """The results in it whose text `with_tool_results` can replace."""
        return ()

    def skipped(self) -> Sequence[str]:
        """A name for each thing in it that gives no observation because goalkit cannot read it."""
        return ()

    def is_empty(self) -> bool:
        """Whether it holds nothing, so that a provider would refuse it."""
        return False

    def sendable(self) -> Json:
        """It without the empty values that a provider writes in a reply but refuses in a request."""
        return self.body

    def without_thinking(self) -> Json:
        """It without the thinking that is valid only after the very messages that it was written after."""
        return self.body

    def with_arguments(self, edit: EditArguments) -> Json:
        return self.body

    def with_tool_results(self, texts: ResultTexts) -> Json:
        return self.body

    def with_ref(self, ref: str, programmatic_calls: Container[str]) -> Json:
        """It showing its ref. The model's own messages show none, or the model would start to write tags."""
        return self.body


def text_of_pieces(pieces: Iterable[Piece]) -> str:
    """All that the model reads in a message. Tokens are counted over this text, and searches look in it."""
    return "\n".join(filter(None, map(_text, pieces)))


def has_users_words(pieces: Iterable[Piece]) -> bool:
    return any(isinstance(piece, UserSaid) and not is_blank(piece.text) for piece in pieces)


def _text(piece: Piece) -> str:
    match piece:
        case UserSaid(text) | AgentSaid(text) | ToolAnswered(content=text):
            return text
        case ToolCalled(tool=tool, arguments=arguments):
            return f"{tool}({arguments or ''})"
    return piece
