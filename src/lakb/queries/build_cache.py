"""Keep what was worked out from a build, which never changes, for as long as the build is open."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

MAX_RESULTS = 20_000

Function = TypeVar("Function", bound=Callable[..., Any])


def once_per_build(function: Function) -> Function:
    """Cache a function of a snapshot and further positional arguments. Callers must not change its results.

    Unlike `functools.cache`, it lets go of a build that has been replaced, whose files may have to be erased.
    """
    by_snapshot: WeakKeyDictionary[Any, dict[Hashable, Any]] = WeakKeyDictionary()

    @wraps(function)
    def cached(snapshot: Any, *arguments: Hashable) -> Any:
        results = by_snapshot.setdefault(snapshot, {})
        if arguments not in results:
            if len(results) >= MAX_RESULTS:
                results.clear()
            results[arguments] = function(snapshot, *arguments)
        return results[arguments]

    return cast(Function, cached)
