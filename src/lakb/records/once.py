"""Keep what was worked out from a run, which never changes, for as long as the run exists."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def once_per_run(function: Function) -> Function:
    """Cache a function of a `Run` and further hashable arguments, as `cached_property` does for its own."""

    @wraps(function)
    def cached(run: Any, *arguments: Hashable) -> Any:
        results = vars(run).setdefault(f"_{function.__module__}.{function.__name__}", {})
        if arguments not in results:
            results[arguments] = function(run, *arguments)
        return results[arguments]

    return cast(Function, cached)
