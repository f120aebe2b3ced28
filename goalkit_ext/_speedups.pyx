# cython: language_level=3, binding=False, embedsignature=True, embedsignature.format=clinic
# cython: autotestdict=False, freethreading_compatible=True
"""The kernels in Cython. `_twins.py` gives the same results and raises the same errors.

Each kernel gives every character a weight, then either sums the weights or finds how many characters fit
a limit. The loops read the string's own storage and have no branches, so the C compiler vectorises them,
once for each storage width and measure.
"""

from cpython.object cimport PyObject
from libc.stdint cimport int8_t, int64_t, uint8_t, uint16_t, uint32_t

cdef extern from "Python.h":
    int PyUnicode_KIND(object text)  # bytes per character: 1, 2 or 4
    void* PyUnicode_DATA(object text)
    bint PyUnicode_IS_ASCII(object text)
    Py_ssize_t PyUnicode_GetLength(object text) except -1
    object PyUnicode_Substring(object text, Py_ssize_t start, Py_ssize_t end)
    Py_ssize_t PyUnicode_Tailmatch(object text, object word, Py_ssize_t start, Py_ssize_t end, int direction)
    Py_ssize_t PyNumber_AsSsize_t(object number, PyObject* overflow_error) except? -1

cdef extern from *:
    """
    /* A plain branch picks AVX2, since target_clones needs ifunc, which musl lacks. */
    #if defined(__GNUC__) && defined(__x86_64__) && defined(__linux__) && !defined(GOALKIT_NO_AVX2)
    #define HAS_AVX2() __builtin_cpu_supports("avx2")
    /* Cython has no syntax for attributes: the definition takes them from this declaration. */
    __attribute__((target("avx2"), flatten)) static int64_t sum_avx2(int, int, const void *, Py_ssize_t);
    __attribute__((target("avx2"), flatten))
    static Py_ssize_t next_digit_avx2(int, const void *, Py_ssize_t, Py_ssize_t);

    /* Nearly all text is ASCII that JSON escapes in two bytes at most, also where one emoji has widened its storage.
       This takes such text 32 characters at a time, packed into bytes, which a compiler will not do by itself.
       It adds their size to `size`, and returns how many it took before it met any other character. */
    #include <immintrin.h>
    __attribute__((target("avx2")))
    static inline Py_ssize_t take_plain_json(int width, const void *data, Py_ssize_t count, int64_t *size) {
        /* By its low four bits, each character that has a short escape. The form feed's place is taken. */
        const __m256i escaped = _mm256_broadcastsi128_si256(
            _mm_setr_epi8(-1, -1, 0x22, -1, -1, -1, -1, -1, 0x08, 0x09, 0x0A, -1, 0x5C, 0x0D, -1, -1));
        const __m256i *from = (const __m256i *)data, byte_max = _mm256_set1_epi16(0xFF);
        Py_ssize_t taken = 0, escapes = 0;
        for (; taken + 32 <= count; taken += 32, from += width) {
            __m256i bytes = _mm256_loadu_si256(from), has_escape;
            if (width == 2)
                bytes = _mm256_packus_epi16(
                    _mm256_min_epu16(bytes, byte_max), _mm256_min_epu16(_mm256_loadu_si256(from + 1), byte_max));
            else if (width == 4)
                bytes = _mm256_packus_epi16(
                    _mm256_packs_epi32(bytes, _mm256_loadu_si256(from + 1)),
                    _mm256_packs_epi32(_mm256_loadu_si256(from + 2), _mm256_loadu_si256(from + 3)));
            has_escape = _mm256_cmpeq_epi8(_mm256_shuffle_epi8(escaped, bytes), bytes);
            /* Compared with their sign, the bytes past ASCII are below a space too. */
            if (!_mm256_testc_si256(has_escape, _mm256_cmpgt_epi8(_mm256_set1_epi8(' '), bytes)))
                break;
            escapes += __builtin_popcount(_mm256_movemask_epi8(has_escape));
        }
        *size += taken + escapes;
        return taken;
    }
    #else
    #define HAS_AVX2() 0
    #define take_plain_json(width, data, count, size) 0
    #endif
    """
    bint HAS_AVX2()
    Py_ssize_t take_plain_json(int width, const void* data, Py_ssize_t count, int64_t* size)

ctypedef fused char_t:
    uint8_t
    uint16_t
    uint32_t

cdef enum:  # what is measured
    UTF8_BYTES, JSON_BYTES, CJK_CHARS, SURROGATES

cdef enum:  # which end is kept
    HEAD, TAIL

cdef enum:
    BLOCK_CHARS = 8192  # at a weight of six each, the sum still fits 16 bits
    STRIDE_CHARS = 512
    STEP_CHARS = 32  # GCC unrolls a loop of 16 instead of vectorising it
    DENSE_BREAKS = 8
    DENSE_GAP_CHARS = 8

BACKEND = "cython"


# The weight of one character. The casts keep the arithmetic narrow, so that a vector holds more of it.

cdef inline char_t within(char_t c, uint32_t first, uint32_t last) noexcept:
    """A range past what the storage can hold matches nothing."""
    return first == <char_t>first and <char_t>(c - <char_t>first) <= <char_t>(last - first)


cdef inline char_t third_and_fourth_bytes(char_t c) noexcept:
    if char_t is uint8_t:
        return 0
    elif char_t is uint16_t:
        return c > 0x7FF
    else:
        return (c > 0x7FF) + (c > 0xFFFF)


cdef inline char_t utf8_extra(char_t c) noexcept:
    """The bytes past the first in UTF-8."""
    return (c > 0x7F) + third_and_fourth_bytes(c)


cdef inline uint8_t json_extra(char_t c) noexcept:
    """The bytes past the first in UTF-8, once escaped."""
    cdef uint8_t low = <uint8_t>min(c, <char_t>0xFF)  # whatever is escaped fits a byte
    cdef uint8_t second_byte = (<int8_t>low < 0x20) | (low == 0x22) | (low == 0x5C)  # negative: not ASCII
    cdef uint8_t long_form = (low < 0x20) ^ within(low, 0x08, 0x0D) ^ (low == 0x0B)  # all but \b\t\n\f\r
    return second_byte + (-long_form & 4) + <uint8_t>third_and_fourth_bytes(c)


cdef inline char_t is_cjk(char_t c) noexcept:
    return (  # the twin names the ranges
        within(c, 0x1100, 0x11FF) | within(c, 0x2E80, 0x4DBF) | within(c, 0x4E00, 0x9FFF)
        | within(c, 0xA960, 0xA97F) | within(c, 0xAC00, 0xD7FF) | within(c, 0xF900, 0xFAFF)
        | within(c, 0xFE10, 0xFE1F) | within(c, 0xFE30, 0xFE6F) | within(c, 0xFF00, 0xFFEF)
        | within(c, 0x1AFF0, 0x1B16F) | within(c, 0x20000, 0x3FFFF)
    )


# Sums of weights.

cdef inline uint16_t sum_block(int measure, const char_t* chars, Py_ssize_t count) noexcept:
    cdef uint16_t total = 0
    cdef Py_ssize_t i
    if measure == UTF8_BYTES:
        total = <uint16_t>count
        for i in range(count):
            total += utf8_extra(chars[i])
    elif measure == JSON_BYTES:
        total = <uint16_t>count
        for i in range(count):
            total += json_extra(chars[i])
    elif measure == CJK_CHARS:
        for i in range(count):
            total += is_cjk(chars[i])
    else:
        for i in range(count):
            total += within(chars[i], 0xD800, 0xDFFF)
    return total


cdef inline int64_t sum_blocks(int measure, int width, const void* data, Py_ssize_t count) noexcept:
    cdef int64_t total = 0
    cdef Py_ssize_t start = 0, block
    while start < count:
        block = min(count - start, <Py_ssize_t>BLOCK_CHARS)
        if width == 1:
            total += sum_block(measure, <const uint8_t*>data + start, block)
        elif width == 2:
            total += sum_block(measure, <const uint16_t*>data + start, block)
        else:
            total += sum_block(measure, <const uint32_t*>data + start, block)
        start += block
    return total


cdef int64_t sum_avx2 "sum_avx2"(int measure, int width, const void* data, Py_ssize_t count) noexcept:
    cdef const char* chars = <const char*>data
    cdef int64_t total = 0
    cdef Py_ssize_t taken, mixed = STEP_CHARS
    if measure != JSON_BYTES:
        return sum_blocks(measure, width, data, count)
    while count:
        if width == 1:  # a constant width gets a loop of its own
            taken = take_plain_json(1, chars, count, &total)
        else:
            taken = take_plain_json(2, chars, count, &total) if width == 2 else take_plain_json(4, chars, count, &total)
        # In text that is seldom plain, such as Chinese, the general loop takes ever longer stretches.
        mixed = min(count - taken, <Py_ssize_t>STEP_CHARS if taken else 8 * mixed)
        total += sum_blocks(JSON_BYTES, width, chars + taken * width, mixed)
        chars += (taken + mixed) * width
        count -= taken + mixed
    return total


cdef int64_t sum_weights(int measure, int width, const void* data, Py_ssize_t count) noexcept:
    if HAS_AVX2():
        return sum_avx2(measure, width, data, count)
    return sum_blocks(measure, width, data, count)


cdef inline Py_ssize_t checked_length(text) except -1:
    if not isinstance(text, str):  # a `str` argument would refuse subclasses, such as StrEnum
        raise TypeError(f"expected str, got {type(text).__name__}")
    return PyUnicode_GetLength(text)


cdef inline int64_t weigh(int measure, text) except -1:
    cdef Py_ssize_t length = checked_length(text)
    cdef int width = PyUnicode_KIND(text)
    if measure == UTF8_BYTES and PyUnicode_IS_ASCII(text):
        return length
    if measure in (CJK_CHARS, SURROGATES) and width == 1:
        return 0
    return sum_weights(measure, width, PyUnicode_DATA(text), length)


# Truncation.

cdef inline Py_ssize_t advance(
    int measure, int end, const char_t* chars, Py_ssize_t length, Py_ssize_t kept, Py_ssize_t* room,
    Py_ssize_t count,
) noexcept:
    """Keep `count` more characters for as long as they fit, taking their size out of `room`."""
    cdef const char_t* run
    cdef Py_ssize_t size
    while count <= length - kept and count <= room[0]:
        run = chars + (kept if end == HEAD else length - kept - count)
        if count == STRIDE_CHARS:
            size = <Py_ssize_t>sum_weights(measure, sizeof(char_t), run, count)
        else:  # too short to repay a call
            size = sum_block(measure, run, count)
        if size > room[0]:
            break
        room[0] -= size
        kept += count
    return kept


cdef inline Py_ssize_t fit(
    int measure, int end, const char_t* chars, Py_ssize_t length, Py_ssize_t room
) noexcept:
    cdef Py_ssize_t kept = advance(measure, end, chars, length, 0, &room, STRIDE_CHARS)
    kept = advance(measure, end, chars, length, kept, &room, STEP_CHARS)
    return advance(measure, end, chars, length, kept, &room, 1)


cdef inline object truncate(int measure, int end, text, max_bytes):
    cdef Py_ssize_t kept, length = checked_length(text)
    cdef Py_ssize_t room = PyNumber_AsSsize_t(max_bytes, NULL)  # clamps a huge limit
    cdef const void* data = PyUnicode_DATA(text)
    if room < 0:
        raise ValueError(f"max_bytes must not be negative, got {max_bytes}")
    if measure == UTF8_BYTES and PyUnicode_IS_ASCII(text):
        kept = min(length, room)
    elif PyUnicode_KIND(text) == 1:
        kept = fit(measure, end, <const uint8_t*>data, length, room)
    elif PyUnicode_KIND(text) == 2:
        kept = fit(measure, end, <const uint16_t*>data, length, room)
    else:
        kept = fit(measure, end, <const uint32_t*>data, length, room)
    if kept == length:
        return text
    if end == HEAD:
        return PyUnicode_Substring(text, 0, kept)
    return PyUnicode_Substring(text, length - kept, length)


# Dense text. The twin says what a break is.

cdef inline int64_t dense_breaks(const char_t* chars, Py_ssize_t length) noexcept:
    cdef int64_t total = 0, in_a_row = 0
    cdef Py_ssize_t i, last_break = 0, digits = 0
    cdef char_t c, before = 0
    cdef bint is_break
    for i in range(length):
        c = chars[i]
        if within(c, c'0', c'9'):
            is_break = digits % 3 == 0
            digits += 1
        else:
            is_break = digits and c != c' ' or within(c, c'A', c'Z') and within(before, c'a', c'z')
            is_break = is_break or within(c, 0x1F000, 0x1FAFF)
            digits = 0
        if is_break:
            in_a_row = in_a_row + 1 if i - last_break <= DENSE_GAP_CHARS else 1
            total += DENSE_BREAKS if in_a_row == DENSE_BREAKS else in_a_row > DENSE_BREAKS
            last_break = i
        before = c
    return total


# The kernels.

def utf8_size(text):
    """The bytes that `text` takes in UTF-8."""
    return weigh(UTF8_BYTES, text)


def json_size(text):
    """The bytes that `text` takes as a JSON string in UTF-8, quotes included."""
    return weigh(JSON_BYTES, text) + 2


def truncate_utf8(text, max_bytes):
    """The longest prefix of whole code points within `max_bytes` of UTF-8."""
    return truncate(UTF8_BYTES, HEAD, text, max_bytes)


def truncate_utf8_tail(text, max_bytes):
    """The longest suffix of whole code points within `max_bytes` of UTF-8."""
    return truncate(UTF8_BYTES, TAIL, text, max_bytes)


def truncate_json(text, max_bytes):
    """The longest prefix of whole code points within `max_bytes` once JSON-escaped, quotes excluded."""
    return truncate(JSON_BYTES, HEAD, text, max_bytes)


def truncate_json_tail(text, max_bytes):
    """The longest suffix of whole code points within `max_bytes` once JSON-escaped, quotes excluded."""
    return truncate(JSON_BYTES, TAIL, text, max_bytes)


def fields_size(*texts):
    """The bytes that all of `texts` take as JSON values. None is `null`."""
    cdef int64_t total = 0
    for text in texts:
        total += 4 if text is None else weigh(JSON_BYTES, text) + 2
    return total


def catalog_size(entries):
    """The bytes of `entries` as a compact JSON array, found without encoding them."""
    cdef int64_t total = 2, count = 0
    for entry in entries:
        total += <Py_ssize_t>entry.size_bytes
        count += 1
    return total + max(count - 1, 0)


def has_surrogate(text):
    """Whether `text` holds a surrogate, which UTF-8 cannot encode."""
    return weigh(SURROGATES, text) > 0


def count_tokens(text):
    """An estimate: one token per CJK character, a quarter for any other, and one more per break in dense text."""
    cdef int64_t cjk = weigh(CJK_CHARS, text), dense
    cdef Py_ssize_t length = PyUnicode_GetLength(text)
    if PyUnicode_KIND(text) == 1:
        dense = dense_breaks(<const uint8_t*>PyUnicode_DATA(text), length)
    elif PyUnicode_KIND(text) == 2:
        dense = dense_breaks(<const uint16_t*>PyUnicode_DATA(text), length)
    else:
        dense = dense_breaks(<const uint32_t*>PyUnicode_DATA(text), length)
    return cjk + ((length - cjk + 3) >> 2) + dense


include "_constructors.pxi"
include "_masking.pxi"
include "_words.pxi"
