"""A cache that keeps costly results only as long as the object that they describe, such as a dataset."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

Subject = TypeVar("Subject")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


def cached_per_object(
    compute: Callable[Concatenate[Subject, Arguments], Result],
) -> Callable[Concatenate[Subject, Arguments], Result]:
    """Cache a function's results until its first argument is garbage-collected.

    A result must not refer to that argument, or neither of them would ever be freed.
    """
    results: WeakKeyDictionary[Any, dict[Any, Result]] = WeakKeyDictionary()

    @wraps(compute)
    def cached(subject: Subject, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        known, key = results.setdefault(subject, {}), (arguments, tuple(keywords.items()))
        if key not in known:
            known[key] = compute(subject, *arguments, **keywords)
        return known[key]

    return cached
