"""The progress bar of long runs."""

import sys
import threading

from tqdm import tqdm

QUIET_SECONDS = 1.5


class _Bar(tqdm):
    """tqdm's own lock fixes multiprocessing's start method, and its monitor is a thread."""

    monitor_interval = 0


_Bar.set_lock(threading.RLock())


def progress(description: str, unit: str, total: int | None = None) -> tqdm:
    """A bar that appears only once a run has lasted a while, and clears itself."""
    return _Bar(
        desc=description,
        unit=f" {unit}",
        total=total,
        unit_scale=True,
        delay=QUIET_SECONDS,
        leave=False,
        disable=not _is_watched(),
    )


def _is_watched() -> bool:
    """Whether stderr is a terminal or a notebook, and not a log or nothing at all."""
    if type(sys.stderr).__module__.startswith("ipykernel"):
        return True
    return hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
