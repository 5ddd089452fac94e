"""Matching of user-typed names, ignoring letter case and spacing."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable

from hydroxa.core.errors import InputError, suggest_value


def fold_name(text: str) -> str:
    """Normalize letter case, whitespace, Unicode composition and the minus sign."""
    return " ".join(unicodedata.normalize("NFC", text).replace("−", "-").casefold().split())


class NameIndex:
    """Looks up a name by its exact text, or else by `fold_name` if that matches only one name."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = dict.fromkeys(names)  # an ordered set
        folded_counts = Counter(map(fold_name, self.names))
        self._name_by_folded = {fold_name(name): name for name in self.names if folded_counts[fold_name(name)] == 1}

    def get(self, text: str) -> str | None:
        return text if text in self.names else self._name_by_folded.get(fold_name(text))

    def find(self, text: str, error_message: str, suggest: Callable[[str, Iterable[str]], str] = suggest_value) -> str:
        """Like `get`, but with no match raises InputError with `error_message` and `suggest(text, names)`."""
        if (name := self.get(text)) is None:
            raise InputError(f"{error_message} {suggest(text, self.names)}")
        return name


BOOLEAN_BY_TEXT = {
    **dict.fromkeys(("true", "yes", "y", "on", "1", "x"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0"), False),
}
