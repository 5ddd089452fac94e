"""The cytosine states, the marks that are tested, and the built-in assays. No model refers to an assay by name."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hydroxa.core.errors import ProblemList
from hydroxa.core.names import NameIndex

type Levels = tuple[float, float, float]  # θ: the fraction of molecules in each state

STATES = ("C", "5mC", "5hmC")
STATE_COUNT = len(STATES)
UNMODIFIED, METHYL, HYDROXYMETHYL = range(STATE_COUNT)

MARKS = ("5mC", "5hmC", "mod")
MARK_COUNT = len(MARKS)
MARK_WEIGHTS = np.array([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0, 1.0, 1.0]])  # marks x states
# The state whose level determines each mark's: mod is 1 − C.
STATE_BY_MARK = np.array([METHYL, HYDROXYMETHYL, UNMODIFIED])


class Assay(NamedTuple):
    """A conversion assay, in which a read shows C or T."""

    ideal: Sequence[int]  # for each state, 1 if perfect chemistry reads it as C
    tied: bool = False  # the chemistry treats 5mC and 5hmC alike, so a control of either measures both


ASSAYS = frozendict(
    {
        "BS": Assay((0, 1, 1), tied=True),
        "oxBS": Assay((0, 1, 0)),
        "TAB": Assay((0, 0, 1)),
        "EM-seq": Assay((0, 1, 1)),
        "ACE-seq": Assay((0, 0, 1)),
        "TAPS": Assay((1, 0, 0)),
        "TAPS-beta": Assay((1, 0, 1)),
        "CAPS": Assay((1, 1, 0)),
    }
)


def get_measured_state(ideal_row: Sequence[int]) -> int:
    """The state that an ideal row reads differently from the other two."""
    return list(ideal_row).index(1 if sum(ideal_row) == 1 else 0)


def list_determined_marks(measured_states: Iterable[int]) -> list[str]:
    """Levels sum to 1, so two measured states determine every mark, and one determines only its own."""
    states = set(measured_states)
    return [mark for mark, state in zip(MARKS, STATE_BY_MARK, strict=True) if len(states) > 1 or state in states]


def normalize_assay_name(name: str) -> str:
    return re.sub(r"[-_ ]|seq$", "", name.casefold().replace("β", "beta"))


def find_assay(text: str, assays: Mapping[str, Assay], location: str) -> str:
    """The assay that `text` names, also as BS-seq, EMseq, ox-BS or with a Greek beta."""
    matches = [name for name in assays if normalize_assay_name(name) == normalize_assay_name(text)]
    return matches[0] if len(matches) == 1 else NameIndex(assays).find(text, f"{location}: unknown assay '{text}'.")


def merge_assays(custom_assays: Mapping[str, Assay], problems: ProblemList) -> dict[str, Assay]:
    """The built-in assays, followed by the user's."""
    assays = dict(ASSAYS)
    built_in_names = {normalize_assay_name(name): name for name in ASSAYS}
    for name, assay in custom_assays.items():
        if assay.tied and assay.ideal[METHYL] != assay.ideal[HYDROXYMETHYL]:
            problems.append(
                f"assays.{name}: `tied` says that 5mC and 5hmC react alike, but `ideal` reads them differently."
            )
        if (built_in_name := built_in_names.get(normalize_assay_name(name))) is None:
            assays[name] = assay
        elif assay.ideal != ASSAYS[built_in_name].ideal:
            problems.append(f"assays.{name}: redefines the built-in assay {built_in_name}. Choose another name.")
    return assays
