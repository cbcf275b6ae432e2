"""Pydantic's complaints as one line in the user's terms."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def first_complaint(errors: Sequence[Mapping[str, Any]], known_names: Iterable[str] = ()) -> str:
    # A misspelt name also leaves the right one missing, and the misspelling is the news.
    unknown = ("extra_forbidden", "unexpected_keyword_argument")
    error = min(errors, key=lambda error: error["type"] not in unknown)
    place = "".join(f" #{part + 1}" if isinstance(part, int) else f".{part}" for part in error["loc"])[1:]
    if error["type"] in unknown:
        close = difflib.get_close_matches(str(error["loc"][-1]), known_names, n=1)
        return f"There is no setting named {place!r}.{f' Did you mean {close[0]}?' if close else ''}"
    if error["type"] == "missing":
        return f"{place} is missing."
    text = error["msg"].removeprefix("Value error, ")
    return f"{place}: {text}." if place else f"{text}."
