"""How far apart two times are, in steps of the data's own frequency."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from linreg.arrays import Array
from linreg.errors import DataError, listing

Unit = Literal["number", "period", "month", "weekday", "day", "microsecond"]


class Clock(NamedTuple):
    """One step is ``step`` of ``unit``, such as 3 months."""

    unit: Unit
    step: int
    frequency: str | None = None  # of periods

    @classmethod
    def of(cls, times: pd.Index, name: str) -> "Clock":
        """The coarsest clock on which all of the distinct, sorted ``times`` lie."""
        unit = _unit(times, name)
        frequency = str(times.dtype) if isinstance(times, pd.PeriodIndex) else None
        gaps = np.diff(cls(unit, 1, frequency).ticks(times, name))
        step = int(np.gcd.reduce(gaps)) if len(gaps) else 1
        if unit not in ("number", "period") and 2 * np.count_nonzero(gaps == step) < len(gaps):
            raise DataError(
                f"The dates in {name!r} are not regular ({listing(list(map(str, times)), 4)}), so "
                f"a step is not defined. Use periods, as data[{name!r}].dt.to_period('M') gives, "
                f"or number them: data[{name!r}].rank(method='dense')."
            )
        return cls(unit, step, frequency)

    def ticks(self, times: pd.Index, name: str) -> Array:
        """Times as whole numbers of the unit."""
        is_date = self.unit not in ("number", "period")
        frequency = str(times.dtype) if isinstance(times, pd.PeriodIndex) else None
        is_alike = is_date == isinstance(times, pd.DatetimeIndex) and frequency == self.frequency
        if len(times) and not is_alike:
            raise DataError(f"The time {name!r} is {times.dtype} here, but was not at the fit.")
        if not is_date or not len(times):
            return times.asi8 if isinstance(times, pd.PeriodIndex) else times.to_numpy(np.int64)
        if self.unit == "microsecond":
            return times.as_unit("us").asi8
        days = times.tz_localize(None).to_numpy().astype("datetime64[D]")
        if self.unit == "weekday":
            ticks = np.busday_count(np.datetime64(0, "D"), days)
        else:
            ticks = days.astype("datetime64[M]" if self.unit == "month" else days.dtype)
        if len(np.unique(ticks)) < len(ticks):
            raise DataError(f"The fit's step is a {self.unit}, and {name!r} has finer times here.")
        return ticks.astype(np.int64)


def as_times(values: pd.Index, name: str) -> pd.Index:
    """Distinct values as integers, periods or dates."""
    if isinstance(values, pd.CategoricalIndex):
        values = values.astype(values.categories.dtype)
    if values.inferred_type in ("date", "datetime", "datetime64"):
        return pd.DatetimeIndex(values)
    is_whole = values.dtype.kind in "iu" or (values.dtype.kind == "f" and (values % 1 == 0).all())
    if isinstance(values, pd.PeriodIndex) or is_whole or not len(values):
        return values
    raise DataError(
        f"The time {name!r} holds {listing(values.tolist(), 3)}, but times are integers, periods "
        "or regular dates. Convert it with pd.to_datetime, or number the periods."
    )


def _unit(times: pd.Index, name: str) -> Unit:
    if isinstance(times, pd.PeriodIndex):
        return "period"
    if not isinstance(times, pd.DatetimeIndex):
        _refuse_packed_dates(times.to_numpy(np.int64), name)
        return "number"
    local = times.tz_localize(None)
    if (local - local.normalize()).nunique() > 1:
        return "microsecond"
    # Such as the first, the last or the last working day of each month.
    is_anchored = local.day.nunique() == 1 or local.day.max() <= 4 or local.day.min() >= 26
    gaps = np.diff(local.normalize().as_unit("s").asi8)
    is_even = len(gaps) > 1 and (gaps % gaps.min() == 0).all()
    if local.to_period("M").is_unique and (is_anchored or not is_even):
        return "month"
    is_daily = (np.diff(local.normalize()) == np.timedelta64(1, "D")).any()
    return "weekday" if is_daily and local.day_of_week.max() < 5 else "day"


def _refuse_packed_dates(numbers: Array, name: str) -> None:
    """From 202012 to 202101 is one month, and not 89 steps."""
    for pattern, months in (("%Y%m", numbers), ("%Y%m%d", numbers // 100)):
        years, month = np.divmod(months, 100)
        is_dates = ((years >= 1800) & (years <= 2200) & (month >= 1) & (month <= 12)).all()
        if is_dates and len(np.unique(months)) > 1 and len(np.unique(np.diff(numbers))) > 1:
            raise DataError(
                f"The time {name!r} looks like dates written as numbers, such as {numbers[0]}. "
                f"Convert it: pd.to_datetime(data[{name!r}], format={pattern!r})."
            )
    for size, most, word in ((10, 4, "quarters"), (100, 53, "weeks")):
        years, part = np.divmod(numbers, size)
        is_packed = ((years >= 1800) & (years <= 2200) & (part >= 1) & (part <= most)).all()
        if is_packed and len(np.unique(years)) > 1 and len(np.unique(np.diff(numbers))) > 1:
            raise DataError(
                f"The time {name!r} looks like years and {word} written as one number, such as "
                f"{numbers[0]}. Number the periods: data[{name!r}].rank(method='dense')."
            )
