"""Text columns that hold dates."""

import re
import warnings
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from pydantic import Field

from mvplatform import Fitted, Transform, View
from mvplatform.data import RowError, log, some, without

ISO = "ISO8601"
_LIKE_A_DATE = re.compile(r"(?=.*\d)\w{1,9}[-/., ]+\w[\w\-/.,:+ ]{0,40}")
_NUMERIC = [
    f"{first}{mark}{second}{mark}{year}{clock}"
    for year, clock in product(("%y", "%Y"), ("", " %H:%M", " %H:%M:%S"))
    for mark in "/.-"
    for first, second in (("%d", "%m"), ("%m", "%d"))
]
"""Forms in which the day and the month can be confused. pandas guesses none with `%y`."""
_NAMED = ["%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]
_CYCLES = {"year": 365.2425, "week": 7, "day": 1}
_MIN_SHARE = 0.9
_SAMPLE = 300


class Dates(Transform):
    """Replaces each column of dates by the number of days since its first training date.

    It adds a sine and a cosine of the time of the year, of the week and of the day. A cycle is left
    out if the training dates span less than two of its periods, or are too coarse to show it. A
    blank date gives blank cells.
    """

    name = "dates"
    view_kinds = ("numbers", "text")
    accepts_blanks = True

    class Settings(Transform.Settings):
        day_first: bool | None = Field(
            None,
            description="Whether the day comes before the month, so that 01/02/2024 is 1 February. "
            "It applies only if the column's dates can be read both ways.",
        )

    def fit(self, view: View) -> Fitted:
        found, notes = [], []
        for at in view.categories:
            texts = sorted(set(filter(None, view.cells(at))))
            if not (forms := _forms(texts, self.settings.day_first)):
                continue
            days = _days(texts, forms[0])
            days = days[~np.isnan(days)]
            gap, span = np.diff(np.unique(days)).min(initial=np.inf), np.ptp(days)
            cycles = [name for name, period in _CYCLES.items() if 2 * gap <= period <= span / 2]
            found.append({"column": at, "form": forms[0], "start": days.min(), "cycles": cycles})
            doubt = "; transforms.dates.day_first sets the order" * (len(forms) > 1)
            notes.append(f"{view.column(at)} ({forms[0]}{doubt})")
        note = f"{view.name}: read dates in {', '.join(notes)}"
        return {"dates": found, "note": note} if found else {}

    def apply(self, view: View, fitted: Fitted) -> View:
        if not fitted:
            return view
        rest = without(view, [date["column"] for date in fitted["dates"]])
        new = {}
        for date in fitted["dates"]:
            name = view.names[date["column"]]
            days = _column(view, date["column"], date["form"], self.settings.day_first)
            new[f"{name} (days)"] = days - date["start"]
            for cycle in date["cycles"]:
                angle = 2 * np.pi * days / _CYCLES[cycle]
                new |= {f"{name} ({cycle}, {f.__name__})": f(angle) for f in (np.sin, np.cos)}
        values = np.column_stack([rest.values, *new.values()])
        return replace(rest, values=values, columns=(*rest.names, *new))


def _column(view: View, at: int, form: str, day_first: bool | None) -> np.ndarray:
    """A date in another form, as a spreadsheet may save it, is read if its meaning is certain."""
    cells = view.cells(at)
    days = _days(cells, form)
    left = np.flatnonzero(np.isnan(days))
    if len(rows := left[[bool(_LIKE_A_DATE.fullmatch(x or "")) for x in cells[left]]]):
        by_day, by_month = (
            _days(cells[rows], *_NAMED, *(x for x in _NUMERIC if x.startswith(first)))
            for first in ("%d", "%m")
        )
        if "%m" in form and not form.startswith(("%Y", "%y")):
            day_first = form.startswith("%d")
        days[rows] = either = np.fmin(by_day, by_month)
        doubtful = np.fmax(by_day, by_month) > either
        if day_first is not None:
            days[rows] = by_day if day_first else by_month
            doubtful = np.isnan(days[rows]) & ~np.isnan(either)
        for row in rows[doubtful][:1]:
            raise RowError(
                f"The column {view.column(at)} holds {cells[row]!r}, whose day and month may be "
                f"confused, as the training dates have the form {form}. Write the column's dates "
                "like 2024-12-31.",
                int(row),
            )
    if unread := some(dict.fromkeys(filter(None, cells[np.isnan(days)]))):
        log.warning(
            f"View {view.name!r}, column {view.column(at)} holds {unread}, which are not dates in "
            f"the form {form}, and are taken to be blank."
        )
    return days


def _days(texts: Any, *forms: str) -> np.ndarray:
    """Days since 1970 in UTC, of dates in one of these forms or in ISO 8601, and else NaN."""
    import pandas as pd

    texts, days = pd.Series(texts, dtype=object), np.full(len(texts), np.nan)
    for attempt in dict.fromkeys([*forms, ISO]):
        dates = pd.to_datetime(texts, format=attempt, errors="coerce", utc=True)
        since = dates.dt.tz_localize(None).to_numpy("datetime64[s]") - np.datetime64(0, "s")
        days = np.where(np.isnan(days), since / np.timedelta64(1, "D"), days)
    return days


def _forms(texts: list[str], day_first: bool | None) -> list[str]:
    """The format that reads most of these texts, then any other reading that fits as well."""
    sample = texts[:: 1 + len(texts) // _SAMPLE]
    likely = [text for text in sample if _LIKE_A_DATE.fullmatch(text)]
    if not likely or len(likely) < _MIN_SHARE * len(sample):
        return []
    from pandas.tseries.api import guess_datetime_format

    with warnings.catch_warnings(action="ignore"):
        guesses = [
            guess_datetime_format(text, first)
            for text in likely[:: 1 + len(likely) // 8]
            for first in ([False] if text[:4].isdigit() else [False, True])
        ]
    forms = [form for form in dict.fromkeys([ISO, *guesses, *_NUMERIC, *_NAMED]) if form]
    forms = [x for x in forms if np.isfinite(_days(sample, x)).mean() >= _MIN_SHARE]
    read = {form: _days(texts, form) for form in forms}
    counts = {form: np.isfinite(days).sum() for form, days in read.items()}
    best = {read[x].tobytes(): x for x in reversed(forms) if counts[x] == max(counts.values())}

    def unlikeliness(form: str) -> tuple[bool, int, bool]:
        """Monthly dates keep their day. Otherwise slashes go with the month first."""
        starts_with_day = form.startswith("%d")
        dates = read[form][np.isfinite(read[form])].astype("datetime64[D]")
        varies = len(np.unique(dates - dates.astype("datetime64[M]"))) > 1
        return day_first not in (None, starts_with_day), varies, starts_with_day == ("/" in form)

    return sorted(best.values(), key=unlikeliness)[: 2 if day_first is None else 1]
