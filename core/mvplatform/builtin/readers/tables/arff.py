"""Weka's ARFF files, with the labels that Mulan's XML file or MEKA's option names."""

import re
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import arff
import numpy as np

from mvplatform import UserError
from mvplatform.builtin.readers.options import TableOptions
from mvplatform.builtin.readers.parsing import parsing
from mvplatform.builtin.readers.tables.cells import Spelling, spelt, tidied
from mvplatform.builtin.readers.tables.csv import text_lines
from mvplatform.builtin.readers.tables.header import is_id_like
from mvplatform.builtin.readers.tables.packed import unpacked_size
from mvplatform.builtin.readers.tables.table import Table
from mvplatform.data import about, check_columns, check_shape, narrowest, some

_BLOCK_CELLS = 1 << 20
_ATTRIBUTE = re.compile(r"\s*@attribute\s+('.*?'|\".*?\"|\S+)\s+(.*)", re.IGNORECASE)
_KINDS = {"date": "string", "integer": "numeric"}
"""liac-arff knows no dates, and would cut the fraction off what Weka reads as any number."""


def read_arff(path: Path, name: str, options: TableOptions) -> Table:
    with parsing(path, "an ARFF file"), text_lines(path, options) as lines:
        unpacked_size(path)
        content = arff.load(map(_plain, lines), return_type=arff.DENSE_GEN)
        names, kinds = zip(*content["attributes"], strict=True)
        check_columns(width := len(names))
        flags = {at for at, x in enumerate(kinds) if isinstance(x, list) and set(x) <= {"0", "1"}}
        words = {at for at, x in enumerate(kinds) if x == "STRING" or isinstance(x, list)} - flags
        texts: dict[int, list[str]] = {at: [] for at in range(width) if is_id_like(names[at])}
        texts |= {at: [] for at in words}
        blocks, count = [np.empty((0, width), np.uint8)], 0
        while rows := list(islice(content["data"], 1 + _BLOCK_CELLS // width)):
            check_shape("The table", (count := count + len(rows), width), 8)
            block = np.array(rows, object)
            for at, cells in texts.items():
                cells += tidied(list(map(spelt, block[:, at])))
                block[:, at] = 0
            blocks.append(narrowest(block.astype(float)))
    declared = {at: "text" for at in words if isinstance(kinds[at], list)}
    declared |= dict.fromkeys(_labels(path, name, list(names), content["relation"]), "labels")
    numbers, spelling = np.concatenate(blocks), Spelling(blank=options.blank)
    return Table(list(names), texts, numbers, spelling, declared=declared)


def _plain(line: str) -> str:
    if not (found := _ATTRIBUTE.match(line)):
        return line
    name, kind = found[1], found[2].strip()
    return f"@attribute {name} {_KINDS.get(kind.partition(' ')[0].lower(), kind)}"


def _label_list(path: Path, name: str) -> Path | None:
    """Mulan's XML file: `songs.xml` serves `songs.arff` and `songs-train.arff`."""
    lists = [x for x in path.parent.glob("*.[xX][mM][lL]") if name.startswith(x.stem)]
    return max(lists, key=lambda x: len(x.stem), default=None)


def _labels(path: Path, name: str, names: list[str], relation: str) -> list[int]:
    if listing := _label_list(path, name):
        with about(listing.name):
            try:
                nodes = ElementTree.parse(listing).iterfind(".//{*}label")
            except (ElementTree.ParseError, LookupError, ValueError) as error:
                raise UserError(f"It is not Mulan's list of labels ({error}).") from error
            listed = {node.get("name", "") for node in nodes}
            if lacking := sorted(listed - set(names)):
                raise UserError(f"It names labels that are no attributes: {some(lacking)}.")
        if listed:
            return [at for at, attribute in enumerate(names) if attribute in listed]
    # Weka appends the options of each filter that it has applied.
    if meka := re.search(r"-C\s+(-?\d+)", relation.partition("-weka.")[0]):
        count = int(meka[1])
        return list(range(len(names))[:count] if count >= 0 else range(len(names))[count:])
    return [at for at, attribute in enumerate(names) if attribute.lower() == "class"]
