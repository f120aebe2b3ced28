"""A mark for the records that are made in every turn. It changes their speed and nothing else."""

from typing import TypeVar

from attrs import NOTHING, AttrsInstance, fields

from goalkit_ext.kernels import speed_up_constructor

T = TypeVar("T", bound=AttrsInstance)


def hot(cls: type[T]) -> type[T]:
    """Let the extension construct `cls`, which must be plain: no validator, converter, factory or hook."""
    names = tuple(field.name for field in fields(cls))
    defaults = tuple(field.default for field in fields(cls) if field.default is not NOTHING)
    # A plain class's __init__ takes its fields in order, has their very defaults, and calls nothing else.
    init = cls.__init__
    parameters = init.__code__.co_varnames[1 : init.__code__.co_argcount]
    if parameters != names or defaults != (init.__defaults__ or ()) or len(init.__code__.co_names) > 1:
        raise TypeError(f"{cls.__name__} does more than store its fields, so it cannot be hot.")
    speed_up_constructor(cls, names, defaults)
    return cls
