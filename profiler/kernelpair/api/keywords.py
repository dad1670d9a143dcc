"""Validates the keyword arguments of the API's functions, and shows them in their signatures."""

import difflib
import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import ParamSpec, TypeVar, get_args

from kernelpair.model.errors import InputError
from kernelpair.model.options import get_declarations

_Parameters = ParamSpec("_Parameters")
_Returned = TypeVar("_Returned")


class UnknownKeywordError(InputError, TypeError):
    """An unexpected keyword argument. It is also a `TypeError`, which Python raises in that case."""


def expand_options(function: Callable[_Parameters, _Returned]) -> Callable[_Parameters, _Returned]:
    """Make each key of the function's `**options: Unpack[...]` a keyword parameter, and reject any other."""
    signature = inspect.signature(function)
    *parameters, options = signature.parameters.values()
    keys = get_declarations(get_args(options.annotation)[0])
    parameters += (inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None) for key in keys)
    accepted = sorted(each.name for each in parameters if each.kind is not each.VAR_POSITIONAL)

    @wraps(function)
    def check_and_call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Returned:
        for name in kwargs:
            if name not in accepted:
                matches = difflib.get_close_matches(name, accepted, 1)
                advice = f"Did you mean {matches[0]!r}?" if matches else f"It accepts {', '.join(accepted)}."
                raise UnknownKeywordError(f"{function.__name__}() has no keyword {name!r}. {advice}")
        return function(*args, **kwargs)

    vars(check_and_call)["__signature__"] = signature.replace(parameters=parameters)
    return check_and_call


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if value not in (allowed := list(choices)):
        raise InputError(f"Unknown {name} {value!r}: use {' or '.join(allowed)}.")
