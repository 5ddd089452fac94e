"""Reads a count table of any format as blocks of uniform rows, validating each block against the format."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hydroxa.core.arrays import ByteArray, FloatArray, IntArray
from hydroxa.core.coordinates import MAX_POSITION
from hydroxa.core.errors import InputError
from hydroxa.core.tables import CategoricalColumn
from hydroxa.counting.layouts import LAYOUTS
from hydroxa.counting.percentages import (
    FRACTION_SCALE,
    PERCENT_SCALE,
    IntegerPercentDecoder,
    Rounding,
    find_contradicting_row,
    has_fraction_scale,
)
from hydroxa.counting.reference import CG, CHG, CHH, UNKNOWN_CONTEXT
from hydroxa.counting.table_parser import ParsedBlock, TableParser
from hydroxa.project.schema import parse_number

BLOCK_BYTES = 1 << 20
MAX_READ_COUNT = 2**31 - 1
MAX_ROW_WIDTH = 3  # in bases: a merged CHG
MAX_LEVEL_SUM = 1.01  # of the fractions of C and T, allowing for rounding
GEMBS_COLUMN_COUNT = 14
MODKIT_COLUMN_COUNT = 18
FORMAT_REMEDY = "If it has another format, set `format`."

STRAND_BY_LABEL = {"+": 1, "F": 1, "-": -1, "R": -1, ".": 0, "*": 0}
CONTEXT_BY_LABEL = {"CG": CG, "CPG": CG, "CHG": CHG, "CXG": CHG, "CCG": CHG, "CHH": CHH}
# bedMethyl's column 4, as codes of the SAM tags specification. C is modkit's code for any modification of cytosine.
MODIFICATION_CODES = {"m": "m", "5mC": "m", "27551": "m", "h": "h", "5hmC": "h", "76792": "h", "C": "C"}
OTHER_MODIFICATION_PATTERN = re.compile(r"[acfgebonAGTUN]|6mA|m6A|4mC|5fC|5caC|21839")


class CountRows(NamedTuple):
    """A block of a table's rows. Each field has one element for each row."""

    chrom: CategoricalColumn
    start: IntArray  # 0-based
    width: IntArray  # in bases
    strand: NDArray[np.int8]  # +1, -1, or 0 if unknown
    context: ByteArray
    c: IntArray
    total: IntArray
    label: CategoricalColumn | None  # the context as written, if the format has that column


class CountTableReader:
    """One count table. `sha256`, `modification` and `other_modification_row_count` are final after iteration.

    If `inverted`, the table's methylated column counts T and not C.
    """

    def __init__(self, path: str, table_format: str, *, inverted: bool = False, block_bytes: int = BLOCK_BYTES) -> None:
        self.path = path
        self.format = table_format
        self.modification: str | None = None
        self.other_modification_row_count = 0
        self._inverted = inverted
        self._layout = LAYOUTS[table_format]
        self._parser = TableParser(path, table_format, block_bytes)
        self._is_modkit = self._parser.dialect.column_count == MODKIT_COLUMN_COUNT
        is_gembs = self._parser.dialect.column_count == GEMBS_COLUMN_COUNT
        self._percent_decoder = IntegerPercentDecoder(Rounding.FLOAT_TRUNCATE if is_gembs else Rounding.NEAREST)
        self._inferred_level_scale: int | None = None  # set by the first block with a nonzero level

    @property
    def sha256(self) -> str:
        return self._parser.sha256

    def __iter__(self) -> Iterator[CountRows]:
        """Yields no empty block."""
        has_rows = False
        for block in self._parser.iter_blocks():
            rows = self._convert_block(block)
            if len(rows.start):
                has_rows = True
                yield rows
        if not has_rows:
            raise InputError(f"{self.path}: by the codes in column 4, none of its rows is of 5mC or 5hmC.")

    def check_first_block(self) -> None:
        self._convert_block(next(self._parser.iter_blocks()))

    def _convert_block(self, block: ParsedBlock) -> CountRows:
        if "name" in block.text:
            block = self._select_modification(block)
        start = block.numeric["start"] - self._layout.origin
        if "thick_start" in block.text:
            self._check_thick_start(block, start)
        c, total = self._get_counts(block)
        block.require_rows((c >= 0) & (c <= total) & (total <= MAX_READ_COUNT), "has counts out of range.")
        if "percent" in block.text:
            self._check_percent(block, c, total)
        block.require_rows((start >= 0) & (start < MAX_POSITION), f"is out of range for {self.format} format.")
        width = self._get_widths(block, start)
        strand = self._get_strands(block)
        if self._is_modkit and self.modification:
            width = np.where(strand == 0, 2, width)  # modkit writes combined strands as one base with no strand
        return CountRows(
            chrom=block.text["chrom"],
            start=start,
            width=width,
            strand=strand,
            context=self._get_contexts(block),
            c=total - c if self._inverted else c,
            total=total,
            label=block.text.get("context"),
        )

    def _select_modification(self, block: ParsedBlock) -> ParsedBlock:
        """Drops the rows of modifications other than 5mC and 5hmC. A table may have only one of those two."""
        names = block.text["name"]
        is_name_kept = np.ones(len(names.values), bool)
        for index, name in enumerate(names.values):
            code = name.partition(",")[0]
            if modification := MODIFICATION_CODES.get(code):
                if self.modification not in (None, modification):
                    raise InputError(
                        f"{self.path}: has rows of the modification codes {self.modification} and {modification} in "
                        "column 4, from the same reads. A library has one count per cytosine: list a table with one "
                        "code, such as the output of `modkit pileup --combine-mods` as a BS library."
                    )
                self.modification = modification
            elif self._is_modkit or OTHER_MODIFICATION_PATTERN.fullmatch(code):
                is_name_kept[index] = False
        if is_name_kept.all():
            return block
        is_row_kept = is_name_kept.take(names.codes)
        self.other_modification_row_count += int(np.count_nonzero(~is_row_kept))
        return block.select_rows(is_row_kept)

    def _check_thick_start(self, block: ParsedBlock, start: IntArray) -> None:
        thick_start = _parse_numbers(block.text["thick_start"])
        is_contradicting = (thick_start > 0) & (thick_start != start)
        block.require_rows(
            ~is_contradicting, f"does not repeat its start in column 7, unlike {self.format} format. {FORMAT_REMEDY}"
        )

    def _get_widths(self, block: ParsedBlock, start: IntArray) -> IntArray:
        if "end" not in block.numeric:
            return np.ones(len(start), np.int64)
        width: IntArray = block.numeric["end"] - start
        block.require_rows(
            (width >= 1) & (width <= MAX_ROW_WIDTH),
            f"has an end that does not fit {self.format} format. {FORMAT_REMEDY}",
        )
        return width

    def _get_strands(self, block: ParsedBlock) -> NDArray[np.int8]:
        if "strand" not in block.text:
            return np.zeros(len(block.numeric["start"]), np.int8)
        codes, labels = block.text["strand"]
        is_label_valid = np.array([label in STRAND_BY_LABEL for label in labels], bool)
        if not is_label_valid.all():
            problem = f"has no strand, unlike {self.format} format. {FORMAT_REMEDY}"
            block.require_rows(is_label_valid.take(codes), problem)
        # An invalid label can remain from a row that `_select_modification` dropped.
        return np.array([STRAND_BY_LABEL.get(label, 0) for label in labels], np.int8).take(codes)

    def _get_contexts(self, block: ParsedBlock) -> ByteArray:
        if "context" in block.text:
            codes, labels = block.text["context"]
            return np.array([_parse_context(label) for label in labels], np.uint8).take(codes)
        if self.modification:
            codes, names = block.text["name"]
            return np.array([_parse_motif_context(name) for name in names], np.uint8).take(codes)
        return np.full(len(block.numeric["start"]), UNKNOWN_CONTEXT, np.uint8)

    def _get_counts(self, block: ParsedBlock) -> tuple[IntArray, IntArray]:
        """c and total. From a level, c = round(level * total / scale)."""
        columns = block.numeric
        total = columns["total"] if "total" in columns else columns["c"] + columns["t"]
        if "level" not in columns:
            return columns["c"], total
        level = np.where(total > 0, columns["level"], 0)
        scale = self._layout.level_scale
        block.require_rows((level >= 0) & (level <= scale), self._describe_invalid_level())
        if "t_level" in columns:
            return self._decode_level_pair(block, level, total)
        if scale == PERCENT_SCALE:
            if has_fraction_scale(level, total):
                raise InputError(
                    f"{self.path}: its levels are fractions, where {self.format} format has percentages. "
                    "Multiply them by 100."
                )
            if (level == np.rint(level)).all():
                return self._percent_decoder.decode_counts(level, total), total
        return np.rint(level * total / scale).astype(np.int64), total

    def _decode_level_pair(self, block: ParsedBlock, c_level: FloatArray, total: IntArray) -> tuple[IntArray, IntArray]:
        """c and total from methylKit's levels of C and T, whose sum shows whether they are fractions or percentages."""
        t_level = np.where(total > 0, block.numeric["t_level"], 0)
        level_sum = c_level + t_level
        if self._inferred_level_scale is None and (max_sum := level_sum.max()) != 0:
            self._inferred_level_scale = FRACTION_SCALE if max_sum <= MAX_LEVEL_SUM else self._layout.level_scale
        scale = self._inferred_level_scale or self._layout.level_scale
        block.require_rows((t_level >= 0) & (level_sum <= MAX_LEVEL_SUM * scale), self._describe_invalid_level())
        c = np.rint(c_level * total / scale).astype(np.int64)
        t = np.rint(t_level * total / scale).astype(np.int64)
        return c, np.minimum(total, c + t)  # methylKit's total can include reads that show neither base

    def _describe_invalid_level(self) -> str:
        return f"has a level out of range for {self.format} format. {FORMAT_REMEDY}"

    def _check_percent(self, block: ParsedBlock, c: IntArray, total: IntArray) -> None:
        percent = _parse_numbers(block.text["percent"])
        row = find_contradicting_row(percent, c, total)
        if row is None:
            return
        t = total - c
        if (c <= t).all() and find_contradicting_row(percent, c=c, total=t) is None:
            diagnosis = "Its column 6 is the total. Subtract column 5 from it."
        elif find_contradicting_row(percent, c=t, total=total) is None:
            diagnosis = "Its columns 5 and 6 are swapped."
        else:
            diagnosis = FORMAT_REMEDY
        raise block.make_row_error(
            row,
            f"has the level {percent[row]:g}, which contradicts its {c[row]} methylated and {t[row]} "
            f"unmethylated reads in {self.format} format. {diagnosis}",
        )


def _parse_numbers(column: CategoricalColumn) -> FloatArray:
    """NaN for text that is not a number."""
    return np.array([parse_number(value.removesuffix("%")) for value in column.values], float).take(column.codes)


def _parse_context(label: str) -> int:
    return CONTEXT_BY_LABEL.get(label.upper()[:3].removesuffix("X"), CHH)


def _parse_motif_context(name: str) -> int:
    """The context in a bedMethyl name that has modkit's form `code,motif,offset`."""
    match name.split(","):
        case [_, motif, _] if motif:
            return _parse_context(motif)
        case _:
            return UNKNOWN_CONTEXT
