"""Costly results, kept for as long as the dataset that they are about."""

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
    """Like `functools.cache`, but results go when the first argument does. So they must not refer to it."""
    results: WeakKeyDictionary[Any, dict[Any, Result]] = WeakKeyDictionary()

    @wraps(compute)
    def recall(subject: Subject, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        known, key = results.setdefault(subject, {}), (arguments, tuple(keywords.items()))
        if key not in known:
            known[key] = compute(subject, *arguments, **keywords)
        return known[key]

    return recall
