"""Holding BLAS to one thread during passes over narrow blocks, and during searches.

Such work gains nothing from threads, and numpy and scipy each have a pool whose idle threads
spin. Calls that alternate between them took up to five times as long as on one thread.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from threadpoolctl import ThreadpoolController

_WIDE = 200  # columns from which threads pay
_SMALL = 8000  # numbers below which BLAS uses no threads anyway

_lock = threading.RLock()
_users = 0
_limit: Any = None


def blas_threads_for(rows: int, columns: int) -> AbstractContextManager[None]:
    """A context that suits work on a matrix of this shape."""
    return one_blas_thread() if columns < _WIDE and rows * columns > _SMALL else nullcontext()


@functools.cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work that goes back and forth between numpy and scipy."""
    # The setting belongs to the process, so the last of our threads to leave restores it.
    global _users, _limit
    with _lock:
        _limit = _limit if _users else _pools().limit(limits=1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.restore_original_limits()
