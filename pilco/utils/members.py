"""The optional members of a part, which it offers simply by having them."""

import inspect
from collections.abc import Callable
from typing import Any


def shortcut(part: object, name: str, of: str) -> Any:
    """The member `name`, which is a quicker or more exact way to the results of the method `of`.

    It is None if the part has none, or if a subclass has overridden the method and not the
    shortcut, which then describes the parent's method and not this one.
    """
    for namespace in (getattr(part, "__dict__", {}), *map(vars, type(part).__mro__)):
        if name in namespace:
            return getattr(part, name)
        if of in namespace:
            break
    return None


def accepts(function: Callable[..., Any], keyword: str) -> bool:
    """Whether the function has a parameter of that name, or takes any keyword."""
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
