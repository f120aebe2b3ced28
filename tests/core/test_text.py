import re

from hypothesis import given
from hypothesis import strategies as st

from goalkit.core.text import ESCAPED, UTF8, clip, page

texts = st.builds(lambda text, times: text * times, st.text(max_size=20), st.integers(1, 20))


@given(texts, st.integers(0, 200), st.sampled_from([UTF8, ESCAPED]))
def test_a_clip_fits_and_accounts_for_every_byte(text, max_bytes, unit):
    clipped = clip(text, max_bytes, unit)
    assert unit.size(clipped) <= max_bytes
    if unit.size(text) <= max_bytes:
        assert clipped is text
    elif max_bytes >= 40:
        head, cut_bytes, tail = re.split(r"\n\[\.{3} (\d+) bytes cut \.{3}\]\n", clipped)
        assert (text[: len(head)], text[len(text) - len(tail) :]) == (head, tail)
        assert len((head + tail).encode()) + int(cut_bytes) == len(text.encode())


def test_a_clip_is_split_evenly_and_marked_even_with_no_room_for_a_count():
    assert clip("0123456789" * 10, 35) == "01234\n[... 90 bytes cut ...]\n56789"
    assert [clip("a" * 100, size) for size in (2, 24, 25)] == ["", "…", "\n[... 100 bytes cut ...]\n"]


@given(texts, st.integers(4, 50))
def test_pages_add_up_to_the_text(text, max_bytes):
    pieces, offset = [], 0
    while offset is not None:
        piece, offset = page(text, offset, max_bytes)
        assert len(piece.encode()) <= max_bytes
        assert piece or (not text and offset is None)
        pieces.append(piece)
    assert "".join(pieces) == text
