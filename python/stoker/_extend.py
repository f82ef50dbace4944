"""Adding members that are written in Python to the classes of the native module."""

import inspect
from typing import TypeVar

Class = TypeVar("Class", bound=type)


def into_base(subclass: Class) -> Class:
    """Moves a subclass's members into its base. Being a subclass lets a type checker see what `self` has."""
    [base] = subclass.__bases__
    for name, member in vars(subclass).items():
        if inspect.isfunction(member) or not name.startswith("__"):
            setattr(base, name, member)
    if subclass.__doc__:
        base.__doc__ = subclass.__doc__
    return subclass
