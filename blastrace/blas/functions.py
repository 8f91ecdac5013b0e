"""Makes the Python function of a routine."""

from collections.abc import Callable
from typing import Any

from blastrace.blas.binding import Binder
from blastrace.blas.signature import help_text, signature_of
from blastrace.layers.wrapper import logged
from blastrace.routines import Routine


def function_for(routine: Routine) -> Callable[..., Any]:
    signature = signature_of(routine)
    bind = Binder(routine, signature).bind

    def function(*args: Any, **kwargs: Any) -> Any:
        return bind(args, kwargs).run()

    vars(function)["__signature__"] = signature
    function.__name__ = function.__qualname__ = routine.name
    function.__module__, function.__doc__ = "blastrace.blas", help_text(routine)
    return logged(function, bind)
