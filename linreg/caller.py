"""Finding the user's frame, for warnings and for the names that a formula may use."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from types import FrameType
from typing import Any

# The others only wrap or call our own functions.
_OURS = ("linreg", "functools", "numpy", "sklearn", "joblib", "contextlib")


def user_frame() -> tuple[FrameType, int]:
    """The nearest frame outside this package, and its stack level as the caller sees it."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _OURS:
        frame, level = frame.f_back, level + 1
    return frame, level


def user_scope() -> Mapping[str, Any]:
    """The names visible on the user's line."""
    frame, _ = user_frame()
    return ChainMap(frame.f_locals, frame.f_globals)
