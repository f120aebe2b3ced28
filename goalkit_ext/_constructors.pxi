# A quicker constructor for frozen records.
#
# A frozen attrs class fills each slot through a call of object.__setattr__, which is slow, and a turn makes
# many records. CPython lets a class name a C function for its own calls (tp_vectorcall), which is never inherited.
# This one fills the slots directly, and leaves any call that is wrong to __init__.
# `evolve` copies the slots in the same way, and leaves any other call to attrs.

from types import MemberDescriptorType

from cpython.dict cimport PyDict_GetItem
from cpython.object cimport Py_TYPE, PyTypeObject
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE

cdef extern from "Python.h":
    ctypedef object (*vectorcallfunc)(object, PyObject* const*, size_t, PyObject*)
    Py_ssize_t PyVectorcall_NARGS(size_t count_and_flag)
    object PyType_GenericAlloc(PyTypeObject* cls, Py_ssize_t items)
    ctypedef PyObject* (*PyCFunction)(PyObject*, PyObject*)
    ctypedef struct PyMethodDef:
        const char* ml_name
        PyCFunction ml_meth
        int ml_flags
        const char* ml_doc
    enum: METH_FASTCALL, METH_KEYWORDS
    object PyCFunction_NewEx(PyMethodDef* definition, PyObject* self, object module_name)

cdef extern from *:
    """
    /* Python 3.14 and later rewrite a warm call to enter __init__ directly, unless the class has its own allocator. */
    static PyObject *own_allocator(PyTypeObject *cls, Py_ssize_t items) { return PyType_GenericAlloc(cls, items); }

    static void set_vectorcall(PyObject *cls, vectorcallfunc function) {
        ((PyTypeObject *)cls)->tp_vectorcall = function;
        ((PyTypeObject *)cls)->tp_alloc = own_allocator;
        PyType_Modified((PyTypeObject *)cls); /* undoes the calls that were already rewritten */
    }

    #define slot_of(record, slot) ((PyObject **)((char *)(record) + ((PyMemberDescrObject *)(slot))->d_member->offset))
    #define fill_empty_slot(record, slot, value) (*slot_of(record, slot) = Py_NewRef(value))
    """
    void set_vectorcall(object cls, vectorcallfunc function)
    PyObject** slot_of(object record, PyObject* slot)
    void fill_empty_slot(object record, PyObject* slot, PyObject* value)

cdef extern from "structmember.h":  # where Python 3.11 defines a slot's offset
    pass


cdef class _Layout:
    cdef tuple names, slots, defaults  # one of each for every parameter
    cdef tuple derived  # pairs of a slot and the function that fills it
    cdef Py_ssize_t positional


cdef dict layouts = {}
cdef object REQUIRED = object()


cdef object construct(cls, PyObject* const* values, size_t count_and_flag, PyObject* keywords_or_null):
    cdef _Layout layout = <_Layout>layouts[cls]
    cdef tuple keywords = () if keywords_or_null == NULL else <tuple>keywords_or_null
    cdef Py_ssize_t positional = PyVectorcall_NARGS(count_and_flag), used = 0, field, keyword
    cdef PyObject* value

    record = PyType_GenericAlloc(<PyTypeObject*>cls, 0)
    for field in range(len(layout.slots)):
        if field < min(positional, layout.positional):
            value, used = values[field], used + 1
        elif (keyword := place_of(PyTuple_GET_ITEM(layout.names, field), keywords)) >= 0:
            value, used = values[positional + keyword], used + 1
        else:
            value = PyTuple_GET_ITEM(layout.defaults, field)
            if value == <PyObject*>REQUIRED:
                break
        fill_empty_slot(record, PyTuple_GET_ITEM(layout.slots, field), value)
    else:
        if used == positional + len(keywords):
            return with_derived_fields(record, layout)

    given = [<object>values[field] for field in range(positional + len(keywords))]
    return type.__call__(cls, *given[:positional], **dict(zip(keywords, given[positional:])))


cdef object copy_with_changes(PyObject* module, PyObject* const* values, Py_ssize_t positional, PyObject* keywords_or_null):
    cdef tuple keywords = () if keywords_or_null == NULL else <tuple>keywords_or_null
    cdef Py_ssize_t used = 0, field, keyword
    cdef PyObject* value
    cdef PyObject* slot
    if positional != 1:
        raise TypeError(f"evolve() takes 1 positional argument but {positional} were given")
    original = <object>values[0]

    cdef PyObject* layout = PyDict_GetItem(layouts, type(original))
    if layout != NULL:
        record = PyType_GenericAlloc(Py_TYPE(original), 0)
        for field in range(len((<_Layout>layout).slots)):
            slot = PyTuple_GET_ITEM((<_Layout>layout).slots, field)
            if (keyword := place_of(PyTuple_GET_ITEM((<_Layout>layout).names, field), keywords)) >= 0:
                value, used = values[1 + keyword], used + 1
            else:
                value = slot_of(original, slot)[0]
                if value == NULL:
                    break
            fill_empty_slot(record, slot, value)
        else:
            if used == len(keywords):
                return with_derived_fields(record, <_Layout>layout)

    import attrs  # slow to import, and a hook that only redacts has no use for it

    return attrs.evolve(original, **{name: <object>values[1 + keyword] for keyword, name in enumerate(keywords)})


# Defined by hand, because Cython would gather `**changes` into a new dict on every call.
cdef PyMethodDef evolve_definition = PyMethodDef(
    "evolve",
    <PyCFunction><void*>copy_with_changes,
    METH_FASTCALL | METH_KEYWORDS,
    "evolve(record, /, **changes)\n--\n\nA copy of an attrs record with `changes` applied, as `attrs.evolve` makes it.",
)
evolve = PyCFunction_NewEx(&evolve_definition, NULL, __name__)


cdef inline object with_derived_fields(record, _Layout layout):
    for slot, derive in layout.derived:
        value = derive(record)
        fill_empty_slot(record, <PyObject*>slot, <PyObject*>value)
    return record


cdef inline Py_ssize_t place_of(PyObject* name, tuple keywords) noexcept:
    """By identity, as names in source code are interned. Any other spelling counts as unused."""
    cdef Py_ssize_t place
    for place in range(PyTuple_GET_SIZE(keywords)):
        if PyTuple_GET_ITEM(keywords, place) == name:
            return place
    return -1


def speed_up_constructor(type cls, dict derived, /):
    """Make `cls(...)` quicker. Its `__init__` must only store its arguments, and then each `derived[name](self)`."""
    init, code = cls.__init__, cls.__init__.__code__
    names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
    slots = {name: slot for name, slot in vars(cls).items() if isinstance(slot, MemberDescriptorType)}
    if slots.keys() != {*names, *derived} or cls.__new__ is not object.__new__:
        return  # filling its own slots would not build it: it inherits a field, caches its hash, or has a __new__
    cdef _Layout layout = _Layout()
    layout.names, layout.positional = names, code.co_argcount - 1
    defaults = dict(zip(reversed(names[: layout.positional]), reversed(init.__defaults__ or ())))
    defaults.update(init.__kwdefaults__ or {})
    layout.defaults = tuple([defaults.get(name, REQUIRED) for name in names])
    layout.slots = tuple([slots[name] for name in names])
    layout.derived = tuple([(slots[name], derive) for name, derive in derived.items()])
    layouts[cls] = layout
    set_vectorcall(cls, construct)
