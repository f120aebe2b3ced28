# Finds words and named values in one pass, however many are looked for. The twin states what counts as a find.
#
# A bit for each hash of three characters rules out nearly every position. Else a table leads to the few words that
# could start there. To scan with the table itself would push the interpreter's data out of the processor's cache.

from libc.string cimport memcpy

cdef extern from "Python.h":
    const bint PY_BIG_ENDIAN

cdef enum:
    HASH_BITS = 15
    RUN_CHARS = 8
    NAME_REACH = 40


cdef inline uint32_t hash_of(uint32_t first, uint32_t second, uint32_t third) noexcept:
    return <uint32_t>((first << 8 ^ second << 16 ^ third << 24) * 2654435761U) >> (32 - HASH_BITS)


cdef inline uint32_t hash_at(const char_t* chars) noexcept:
    """It may read a fourth character."""
    cdef uint32_t four
    if char_t is uint8_t and not PY_BIG_ENDIAN:
        memcpy(&four, chars, 4)
        return <uint32_t>((four << 8) * 2654435761U) >> (32 - HASH_BITS)
    return hash_of(chars[0], chars[1], chars[2])


cdef inline uint32_t has_word(const uint32_t* bits, uint32_t place) noexcept:
    """Only the lowest bit of the answer counts."""
    return bits[place >> 5] >> (place & 31)


cdef inline Py_ssize_t next_candidate(
    const uint32_t* bits, const char_t* chars, Py_ssize_t index, Py_ssize_t length
) noexcept:
    """The next position at which a word may start, or -1. A string's storage ends with one more character."""
    cdef uint32_t any_word
    cdef Py_ssize_t i
    while index + RUN_CHARS + 2 <= length:
        any_word = 0
        for i in range(RUN_CHARS):
            any_word |= has_word(bits, hash_at(chars + index + i))
        if any_word & 1:
            break
        index += RUN_CHARS
    for index in range(index, length - 2):
        if has_word(bits, hash_at(chars + index)) & 1:
            return index
    return -1


cdef inline bint is_in_name(uint32_t c) noexcept:
    return is_letter(c) or is_digit(c) or c == c'_' or c == c'.' or c == c'-'


cdef Py_ssize_t separator_after(text, Py_ssize_t index) noexcept:
    """The position of the `=` or `:` after the name that goes on at `index`, or -1."""
    cdef Py_ssize_t reach = index + NAME_REACH
    if within(char_at(text, index), c'a', c'z'):
        return -1
    while index < reach and is_in_name(char_at(text, index)):
        index += 1
    reach = index + NAME_REACH
    while index < reach and <Py_UCS4>char_at(text, index) in "\"'\\] \t":
        index += 1
    return index if <Py_UCS4>char_at(text, index) in "=:" else -1


cdef class WordFinder:
    """Finds where any of `words` starts, and each `=` or `:` that follows a name with one of `name_parts` in it."""

    # By a hash, the place in `groups` of the words that have it, each with whether it is part of a name.
    cdef uint8_t[1 << HASH_BITS] table
    cdef uint32_t[1 << (HASH_BITS - 5)] bits
    cdef list groups

    def __cinit__(self, words, name_parts, /):
        self.groups = [None]
        for word, is_name_part in [(word, False) for word in words] + [(part, True) for part in name_parts]:
            if checked_length(word) < 3:
                raise ValueError("a word must have three characters or more")
            place = hash_of(char_at(word, 0), char_at(word, 1), char_at(word, 2))
            if not self.table[place]:
                if len(self.groups) < 256:  # after that, the last group takes all further words
                    self.groups.append([])
                self.table[place] = len(self.groups) - 1
                self.bits[place >> 5] |= 1U << (place & 31)
            self.groups[self.table[place]].append((word, is_name_part))

    def find(self, text):
        """The positions in `text`, in order."""
        cdef Py_ssize_t index = 0, separator, length = checked_length(text)
        cdef const void* data = PyUnicode_DATA(text)
        cdef list found = []
        while True:
            if PyUnicode_KIND(text) == 1:
                index = next_candidate(self.bits, <const uint8_t*>data, index, length)
            elif PyUnicode_KIND(text) == 2:
                index = next_candidate(self.bits, <const uint16_t*>data, index, length)
            else:
                index = next_candidate(self.bits, <const uint32_t*>data, index, length)
            if index < 0:
                return sorted(set(found)) if found else found
            place = self.table[hash_of(char_at(text, index), char_at(text, index + 1), char_at(text, index + 2))]
            for entry in <list>self.groups[place]:
                word = (<tuple>entry)[0]
                if (<tuple>entry)[1] is False:
                    if PyUnicode_Tailmatch(text, word, index, length, -1):
                        found.append(index)
                elif (separator := separator_after(text, index + PyUnicode_GET_LENGTH(word))) >= 0:
                    if PyUnicode_Tailmatch(text, word, index, length, -1):
                        found.append(separator)
            index += 1
