# Finds words and named values in one pass, however many are looked for. The twin states what counts as a find.
#
# A table, indexed by a hash of three characters, rules out nearly every position.

cdef enum:
    HASH_BITS = 14
    STARTS_WORD = 1
    CONFIRMS = 2
    ENDS_NAME_PART = 4
    NAME_REACH = 40


cdef inline uint32_t hash_of(uint32_t first, uint32_t second, uint32_t third) noexcept:
    return <uint32_t>((first << 16 ^ second << 8 ^ third) * 2654435761U) >> (32 - HASH_BITS)


cdef inline uint32_t lower_at(text, Py_ssize_t index) noexcept:
    cdef uint32_t c = char_at(text, index)
    return c | 0x20 if is_letter(c) else c


cdef inline uint32_t hash_before(text, Py_ssize_t end) noexcept:
    return hash_of(lower_at(text, end - 3), lower_at(text, end - 2), lower_at(text, end - 1))


cdef inline Py_ssize_t next_candidate(
    const uint8_t* table, const char_t* chars, Py_ssize_t index, Py_ssize_t length
) noexcept:
    """The next `=` or `:`, or start of a word by two hashes. The last two positions are always candidates."""
    cdef uint32_t first, second, third
    if index + 2 < length:
        second, third = chars[index], chars[index + 1]
        for index in range(index, length - 2):
            first, second, third = second, third, chars[index + 2]
            if table[hash_of(first, second, third)] & STARTS_WORD and table[hash_of(third, first, second)] & CONFIRMS:
                return index
            if first == c'=' or first == c':':
                return index
        return length - 2
    return index


cdef class WordFinder:
    """Finds where any of `words` starts, and each `=` or `:` that follows a name with one of `name_parts` in it."""

    cdef tuple words, name_parts
    cdef uint8_t[1 << HASH_BITS] table

    def __cinit__(self, words, name_parts, /):
        self.words, self.name_parts = tuple(words), tuple(name_parts)
        for word in self.words + self.name_parts:
            if checked_length(word) < 3:
                raise ValueError("a word must have three characters or more")
        for word in self.words:
            self.table[hash_of(char_at(word, 0), char_at(word, 1), char_at(word, 2))] |= STARTS_WORD
            self.table[hash_of(char_at(word, 2), char_at(word, 0), char_at(word, 1))] |= CONFIRMS
        for part in self.name_parts:
            self.table[hash_before(part, len(part))] |= ENDS_NAME_PART

    def find(self, text):
        """The positions in `text`, in order."""
        cdef Py_ssize_t index = 0, length = checked_length(text)
        cdef const void* data = PyUnicode_DATA(text)
        cdef list found = []
        while True:
            if PyUnicode_KIND(text) == 1:
                index = next_candidate(self.table, <const uint8_t*>data, index, length)
            elif PyUnicode_KIND(text) == 2:
                index = next_candidate(self.table, <const uint16_t*>data, index, length)
            else:
                index = next_candidate(self.table, <const uint32_t*>data, index, length)
            if index >= length:
                return found
            if self.starts_word(text, index) or self.follows_name(text, index):
                found.append(index)
            index += 1

    cdef bint starts_word(self, text, Py_ssize_t index) noexcept:
        cdef uint32_t first = char_at(text, index)
        if self.table[hash_of(first, char_at(text, index + 1), char_at(text, index + 2))] & STARTS_WORD:
            for word in self.words:
                if PyUnicode_READ_CHAR(word, 0) == first and PyUnicode_Tailmatch(text, word, index, PY_SSIZE_T_MAX, -1):
                    return True
        return False

    cdef bint follows_name(self, text, Py_ssize_t separator) noexcept:
        cdef Py_ssize_t name_end = separator, end
        cdef uint32_t c = char_at(text, separator)
        if c != c'=' and c != c':':
            return False
        while separator - name_end < NAME_REACH and <Py_UCS4>char_at(text, name_end - 1) in "\"'\\] \t":
            name_end -= 1
        for end in range(name_end, name_end - NAME_REACH - 1, -1):
            c = char_at(text, end - 1)
            if not (is_letter(c) or is_digit(c) or c == c'_' or c == c'.' or c == c'-'):
                break
            if self.table[hash_before(text, end)] & ENDS_NAME_PART and self.ends_name_part(text, end):
                return True
        return False

    cdef bint ends_name_part(self, text, Py_ssize_t end) noexcept:
        cdef Py_ssize_t length, i
        if within(char_at(text, end), c'a', c'z'):
            return False
        for part in self.name_parts:
            length = PyUnicode_GET_LENGTH(part)
            for i in range(length):
                if lower_at(text, end - length + i) != lower_at(part, i):
                    break
            else:
                return True
        return False
