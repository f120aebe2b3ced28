# A quicker constructor for frozen records.
#
# A frozen attrs class fills each slot through a call of object.__setattr__, which made constructors the
# largest cost of a turn. CPython lets a class name a C function for its own calls (tp_vectorcall), which is
# never inherited. This one fills the slots directly, and leaves any call that is wrong to __init__.

from types import MemberDescriptorType

from cpython.object cimport PyTypeObject

cdef extern from "Python.h":
    ctypedef object (*vectorcallfunc)(object, PyObject* const*, size_t, PyObject*)
    Py_ssize_t PyVectorcall_NARGS(size_t count_and_flag)
    object PyType_GenericAlloc(PyTypeObject* cls, Py_ssize_t items)

cdef extern from *:
    """
    #define set_vectorcall(cls, function) (((PyTypeObject *)(cls))->tp_vectorcall = (function))
    #define fill_slot(slot, record, value) Py_TYPE(slot)->tp_descr_set((slot), (record), (value))
    """
    void set_vectorcall(object cls, vectorcallfunc function)
    int fill_slot(object slot, object record, object value) except -1


cdef class _Layout:
    cdef tuple names, slots, defaults


cdef dict layouts = {}


cdef object construct(cls, PyObject* const* values, size_t count_and_flag, PyObject* keywords_or_null):
    cdef _Layout layout = layouts[cls]
    cdef tuple keywords = () if keywords_or_null == NULL else <tuple>keywords_or_null
    cdef Py_ssize_t positional = PyVectorcall_NARGS(count_and_flag), used = 0, field, keyword
    cdef Py_ssize_t required = len(layout.slots) - len(layout.defaults)

    record = PyType_GenericAlloc(<PyTypeObject*>cls, 0)
    for field in range(len(layout.slots)):
        if field < positional:
            value, used = <object>values[field], used + 1
        elif (keyword := place_of(layout.names[field], keywords)) >= 0:
            value, used = <object>values[positional + keyword], used + 1
        elif field >= required:
            value = layout.defaults[field - required]
        else:
            break
        fill_slot(layout.slots[field], record, value)
    else:
        if used == positional + len(keywords):
            return record

    given = [<object>values[field] for field in range(positional + len(keywords))]
    return type.__call__(cls, *given[:positional], **dict(zip(keywords, given[positional:])))


cdef inline Py_ssize_t place_of(name, tuple keywords) noexcept:
    """By identity, as names in source code are interned. Any other spelling counts as unused."""
    cdef Py_ssize_t place
    for place in range(len(keywords)):
        if keywords[place] is name:
            return place
    return -1


def speed_up_constructor(type cls, tuple names, tuple defaults, /):
    """Make `cls(...)` quicker. Its `__init__` must do nothing but store its arguments in the slots `names`."""
    slots = {name: slot for name, slot in vars(cls).items() if isinstance(slot, MemberDescriptorType)}
    if slots.keys() != set(names) or cls.__new__ is not object.__new__:
        return  # filling its own slots would not build it: it inherits a field, caches its hash, or has a __new__
    cdef _Layout layout = _Layout()
    layout.names, layout.defaults = names, defaults
    layout.slots = tuple([slots[name] for name in names])
    layouts[cls] = layout
    set_vectorcall(cls, construct)
