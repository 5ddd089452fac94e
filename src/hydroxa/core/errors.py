"""Errors in the user's input, which are shown as a message with no traceback, and helpers for their messages."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

MAX_LISTED_OPTION_COUNT = 40  # more than any schema has keys
MIN_SUGGESTION_SIMILARITY = 0.5


class InputError(Exception):
    """One or more problems with the user's files or settings, one per line of the message."""


class ProblemList(list[str]):
    """Collects error messages, so that they are all reported in one InputError."""

    @contextmanager
    def collect_errors(self) -> Iterator[None]:
        """Catch an InputError from the block, and append its message."""
        try:
            yield
        except InputError as error:
            self.append(str(error))

    def raise_if_any(self) -> None:
        if self:
            raise InputError("\n".join(dict.fromkeys(self)))


def format_truncated_list(values: Iterable[object], max_count: int = 8) -> str:
    """The first `max_count` values and the number of omitted ones, as in "a, b and 3 more"."""
    texts = [str(value) for value in values]
    suffix = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + suffix


def suggest_value(value: object, options: Iterable[object]) -> str:
    """A sentence that names the option most similar to `value`, or lists the options if none is similar."""
    option_by_folded = {str(option).casefold(): str(option) for option in options}
    matches = get_close_matches(str(value).casefold(), option_by_folded, n=1, cutoff=MIN_SUGGESTION_SIMILARITY)
    if matches:
        return f"Did you mean '{option_by_folded[matches[0]]}'?"
    return _format_options(option_by_folded.values())


def suggest_id(value: str, options: Iterable[str]) -> str:
    """Like `suggest_value`, but suggests only another spelling of the same id: donor12 is not a typo of donor13."""
    options = list(options)
    matches = [option for option in options if _normalize_id(option) == _normalize_id(value)]
    return f"Did you mean '{matches[0]}'?" if len(matches) == 1 else _format_options(options)


def _normalize_id(text: str) -> str:
    """Ignore letter case, punctuation, leading zeros, and the order of the letters in each word."""
    tokens = re.findall(r"\d+|[^\W\d_]+", text.casefold())
    return "".join(token.lstrip("0") if token.isdecimal() else "".join(sorted(token)) for token in tokens)


def _format_options(options: Iterable[str]) -> str:
    return f"Choose from: {format_truncated_list(options, MAX_LISTED_OPTION_COUNT)}."
