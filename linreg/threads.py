"""Holding BLAS to one thread during passes over narrow blocks, and during searches.

Such work gains nothing from threads, and numpy and scipy each have a pool whose idle threads
spin. Calls that alternate between them took up to five times as long as on one thread.
"""

import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from threadpoolctl import ThreadpoolController

_WIDE = 200  # columns from which threads pay
_SMALL = 8000  # numbers below which BLAS uses no threads anyway

_holder: dict[str, object] = {}


def blas_threads_for(rows: int, columns: int) -> AbstractContextManager[None]:
    """A context that suits work on a matrix of this shape.

    Never enter it in a generator: an interrupt would leave that suspended, with the limit on.
    """
    return one_blas_thread() if columns < _WIDE and rows * columns > _SMALL else nullcontext()


@functools.cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work that goes back and forth between numpy and scipy."""
    # The limit belongs to the process, and only the thread that set it can restore it. So one
    # call holds it, and any that overlap with that one leave it alone.
    ticket, original = object(), None
    try:
        if _holder.setdefault("ticket", ticket) is ticket:
            original = _pools().limit(limits=None)
            _pools().limit(limits=1)
        yield
    finally:
        try:
            _release(ticket, original)
        finally:
            _release(ticket, original)  # in case an interrupt cut the first one short


def _release(ticket: object, original: AbstractContextManager[object] | None) -> None:
    if _holder.get("ticket") is ticket:
        if original is not None:
            original.__exit__(None, None, None)
        del _holder["ticket"]
