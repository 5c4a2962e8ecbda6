"""Keep what was worked out from something that never changes, such as a build or a run, for as long as it exists."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

MAX_RESULTS = 20_000

Function = TypeVar("Function", bound=Callable[..., Any])


def once_per_object(function: Function) -> Function:
    """Cache a function of such an object and further positional arguments. Callers must not change its results.

    Unlike `functools.cache`, it lets go of a build that has been replaced, whose files may have to be erased.
    """
    by_object: WeakKeyDictionary[Any, dict[Hashable, Any]] = WeakKeyDictionary()

    @wraps(function)
    def cached(owner: Any, *arguments: Hashable) -> Any:
        results = by_object.setdefault(owner, {})
        if arguments not in results:
            if len(results) >= MAX_RESULTS:
                results.clear()
            results[arguments] = function(owner, *arguments)
        return results[arguments]

    return cast(Function, cached)
