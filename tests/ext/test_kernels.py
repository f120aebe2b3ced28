import base64
import enum
import hashlib
import json
import math
import sys
import unicodedata
import uuid
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goalkit.core.limits import ENTRY_KEYS_BYTES
from goalkit_ext import _twins

MEASURES = ["utf8_size", "json_size", "has_surrogate", "count_tokens"]
CUTS = ["truncate_utf8", "truncate_utf8_tail", "truncate_json", "truncate_json_tail"]
ENTRY_KEYS = ["ref", "provenance", "turnId", "preview", "proofKind"]

# Both sides of every change in weight, in order, so that a prefix stays within one storage width.
EDGES = '\0\a\b\t\n\v\f\r\x0e\x1f "\\a\x7f\x80\xff\u0100\u0122\u07ff\u0800验\ud800\udfff\uffff😀\U00010022𠀀'
# Around a vector, a truncation's step and stride, a block, and what 8 and 16 bits can count.
LENGTHS = [n + offset for n in (1, 16, 32, 64, 256, 512, 1024, 8192, 16384, 65536) for offset in (-1, 0, 1)]

PLAIN = 'ab1Z 7,"\\\n\t\r\b'


def texts_up_to(highest):
    characters = st.sampled_from([c for c in EDGES if ord(c) <= highest]) | st.integers(0, highest).map(chr)
    runs = st.builds(str.__mul__, characters, st.sampled_from([1, 1, 1, 7, 33, 200]))
    return st.lists(runs, max_size=20).map("".join)


texts = st.one_of([texts_up_to(highest) for highest in (0x7F, 0xFF, 0xFFFF, sys.maxunicode)])
limits = st.integers(0, 40) | st.integers(0, 4000)


def encoded_size(text):
    return len(text.encode("utf-8", "surrogatepass"))


def escaped_size(text):
    return encoded_size(json.dumps(text, ensure_ascii=False)) - 2


def assert_longest_fit(backend, name, text, max_bytes):
    size = escaped_size if "json" in name else encoded_size
    kept = getattr(backend, name)(text, max_bytes)
    if name.endswith("tail"):
        text, kept = text[::-1], kept[::-1]
    assert text.startswith(kept)
    assert size(kept) <= max_bytes
    assert kept == text or size(text[: len(kept) + 1]) > max_bytes


@given(text=texts, max_bytes=limits)
def test_the_twins_agree(speedups, text, max_bytes):
    for name in MEASURES:
        assert getattr(speedups, name)(text) == getattr(_twins, name)(text)
    for name in CUTS:
        assert getattr(speedups, name)(text, max_bytes) == getattr(_twins, name)(text, max_bytes)


@given(st.lists(st.text(PLAIN, min_size=20, max_size=80) | st.sampled_from(EDGES + "\u8022\U00018022"), max_size=8))
def test_the_twins_agree_on_plain_text_with_a_few_other_characters(speedups, pieces):
    for name in MEASURES:
        assert getattr(speedups, name)("".join(pieces)) == getattr(_twins, name)("".join(pieces))


@pytest.mark.parametrize("widest", ["a", "é", "验", "😀"])
def test_one_odd_character_is_sized_wherever_it_is_in_a_vector(speedups, widest):
    for odd in [*map(chr, range(0x100)), *EDGES, "\u8022", "\U00018022"]:
        for place in range(0, 64, 7):
            text = "a" * place + odd + "a" * 64 + widest
            assert speedups.json_size(text) == escaped_size(text) + 2


WORDS, NAME_PARTS = ["sk-", "://", "验证码", "a😀b", "key"], ["key", "keyx", "_PAT"]


@given(st.lists(st.sampled_from([*WORDS, "KeY", "_PAT", "x" * 39, " " * 39, *'=:"\\]x.-\n é验']), max_size=12))
@settings(max_examples=500)
def test_the_twins_find_the_same_words(speedups, pieces):
    text = "".join(pieces)
    assert speedups.WordFinder(WORDS, NAME_PARTS).find(text) == _twins.WordFinder(WORDS, NAME_PARTS).find(text)


def test_any_number_of_words_is_found(backend):
    words = [f"{number:03}x" for number in range(1000)]
    assert backend.WordFinder(words, []).find("".join(words)) == [*range(0, 4000, 4)]


def test_a_word_is_found_at_its_start_and_a_name_at_its_separator(backend):
    assert backend.WordFinder(["sk-"], ["key"]).find('sk- SK- "Api_key_2" : key, a=') == [0, 20]


def test_the_twins_agree_character_by_character(speedups):
    # No weight changes in the stretches left out.
    characters = [chr(point) for point in [*range(0x20100), *range(0x3FF00, 0x40100), sys.maxunicode]]
    doubled = [character * 2 for character in characters]  # one alone is one token, CJK or not
    for name in MEASURES:
        assert list(map(getattr(speedups, name), doubled)) == list(map(getattr(_twins, name), doubled))


@given(text=texts)
def test_sizes_match_the_standard_library(backend, text):
    assert backend.utf8_size(text) == encoded_size(text)
    assert backend.json_size(text) == escaped_size(text) + 2
    assert backend.has_surrogate(text) is any(unicodedata.category(c) == "Cs" for c in text)


def test_escaping_matches_msgspec(backend):
    for character in map(chr, [*range(0x100), 0x2028, 0x2029, 0xFFFF, sys.maxunicode]):
        assert backend.json_size(character) == len(msgspec.json.encode(character))


@pytest.mark.parametrize("name", CUTS)
@given(text=texts, max_bytes=limits)
def test_truncation_keeps_the_most_whole_code_points(backend, name, text, max_bytes):
    assert_longest_fit(backend, name, text, max_bytes)


@pytest.mark.parametrize("widest", ["a", "é", "验", "😀"])
def test_long_runs_overflow_no_counter_at_any_width(backend, widest):
    for character in ["\0", "\n", widest]:
        for length in LENGTHS:
            text = character * length + widest
            assert backend.utf8_size(text) == encoded_size(text)
            assert backend.json_size(text) == escaped_size(text) + 2


@pytest.mark.parametrize("name", CUTS)
@pytest.mark.parametrize("character", ["a", "\0", "é", "验", "😀"])
def test_truncation_is_exact_at_block_boundaries(backend, name, character):
    size = escaped_size(character) if "json" in name else encoded_size(character)
    for length in LENGTHS[1:21]:
        for max_bytes in (length * size - 1, length * size):
            assert_longest_fit(backend, name, character * length, max_bytes)
            assert_longest_fit(backend, name, character * 1100, max_bytes)


@pytest.mark.parametrize("filler", ["验", "😀"])
def test_a_surrogate_is_found_wherever_it_is(backend, filler):
    for length in LENGTHS:
        assert not backend.has_surrogate(filler * length)
        assert backend.has_surrogate(filler * length + "\udc00")
        assert backend.has_surrogate("\ud800" * (length + 1) + filler)


def test_a_surrogate_pair_is_two_lone_surrogates(backend):
    assert backend.utf8_size("\ud83d\ude00") == 6
    assert backend.truncate_utf8("\ud83d\ude00", 5) == "\ud83d"


@pytest.mark.parametrize("name", CUTS)
@pytest.mark.parametrize("max_bytes", [400, sys.maxsize, sys.maxsize + 1, 10**30])
def test_text_that_fits_comes_back_as_the_same_object(backend, name, max_bytes):
    for text in ["", "a" * 400, "é" * 200, "验" * 133, "😀" * 100, Kind.FACT]:
        assert getattr(backend, name)(text, max_bytes=max_bytes) is text


class Kind(enum.StrEnum):
    FACT = 'external "验证"'


def test_a_str_subclass_is_text(backend):
    for name in MEASURES:
        assert getattr(backend, name)(Kind.FACT) == getattr(backend, name)(Kind.FACT.value)
    for name in CUTS:
        assert_longest_fit(backend, name, Kind.FACT, 5)
    assert backend.fields_size(Kind.FACT, None) == backend.json_size(Kind.FACT.value) + len("null")


@pytest.mark.parametrize("name", CUTS)
@pytest.mark.parametrize("max_bytes", [-1, -(10**30)])
def test_a_negative_limit_is_refused(backend, name, max_bytes):
    with pytest.raises(ValueError, match=f"max_bytes must not be negative, got {max_bytes}"):
        getattr(backend, name)("", max_bytes)


@pytest.mark.parametrize("wrong", [None, b"", b"abc", ["a"], {}, 1.0])
def test_a_wrong_type_is_a_type_error(backend, wrong):
    calls = [(name, [wrong]) for name in MEASURES]
    calls += [(name, arguments) for name in CUTS for arguments in ([wrong, 1], [wrong, -1], ["a", wrong])]
    calls += [
        ("fields_size", ["a", 1 if wrong is None else wrong]),
        ("catalog_size", [[SimpleNamespace(size_bytes=wrong)]]),
    ]
    for name, arguments in calls:
        with pytest.raises(TypeError):
            getattr(backend, name)(*arguments)


@settings(max_examples=30)
@given(rows=st.lists(st.tuples(*[st.none() | st.text()] * 5), max_size=4))
def test_a_catalog_is_sized_as_it_is_encoded(backend, rows):
    encoded = msgspec.json.encode([dict(zip(ENTRY_KEYS, row, strict=True)) for row in rows])
    entries = [SimpleNamespace(size_bytes=ENTRY_KEYS_BYTES + backend.fields_size(*row)) for row in rows]
    for container in (list, tuple, iter):
        assert backend.catalog_size(container(entries)) == len(encoded)


@pytest.mark.parametrize("character", "验㐀\uf900𠀀\U00030000⼈あカｶㇰ𛀀한ᄒㅎㄅㆠ。「\u3000︐﹐Ａ！￥")
def test_a_cjk_character_is_one_token(backend, character):
    for length in LENGTHS:
        assert backend.count_tokens(character * length + "abcde") == length + 2


@pytest.mark.parametrize("character", "a \néжก—䷀\ud800\ue000\ufe0f\ufffd\U00014e00\U00040000")
def test_other_characters_are_a_quarter_token_rounded_up(backend, character):
    for length in [*range(9), 100]:
        assert backend.count_tokens(character * length) == math.ceil(length / 4)


NOISE = hashlib.shake_256(b"dense").digest(3000)


@pytest.mark.parametrize(
    "text",
    [
        base64.b64encode(NOISE).decode(),
        base64.encodebytes(NOISE).decode(),
        NOISE.hex(),
        NOISE.hex(" "),
        " ".join(str(uuid.UUID(bytes=NOISE[start : start + 16])) for start in range(0, 1600, 16)),
        str(int.from_bytes(NOISE[:1000])),
        json.dumps([byte / 7 for byte in NOISE]),
        "🎉🚀" * 100,
    ],
    ids=["base64", "wrapped", "hex", "dump", "uuids", "digits", "floats", "emoji"],
)
def test_dense_text_takes_a_token_for_every_two_characters_at_least(backend, text):
    assert len(text) * 0.5 <= backend.count_tokens(text) <= len(text) * 1.3


def test_a_few_numbers_and_capitals_are_not_dense(backend):
    text = "In 2024, getUserName() failed 3 of 41 tests on Python 3.11 and JavaScript. " * 4 + "3 failed " * 100
    assert backend.count_tokens(text) == len(text) // 4
