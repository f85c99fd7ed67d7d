"""A summary as text for people."""

from collections.abc import Iterator, Sequence
from typing import Any

from mvplatform.data.messages import some

_MOST_LABELS = 20
_FORMATS = {int: ",", float: ".6g"}


def report(summary: dict[str, Any]) -> str:
    samples, complete = summary["samples"], summary["complete_samples"]
    parts = [
        f"{samples:,} samples, {complete:,} of them with every view. "
        f"Rows that repeat another in every view: {summary['duplicate_rows']:,}.",
        _parts(summary["decisions"]["parts"]),
        _shared_ids(summary["decisions"]),
        "\n".join(_decisions(summary)),
        _views(summary),
        "\n".join(_remarks(summary)),
        _overlap(summary) if complete < samples else "",
        _labels(summary) if summary["labels"] else "No labels.",
    ]
    return "\n\n".join(filter(None, parts))


def _parts(parts: Sequence[dict[str, Any]]) -> str:
    rows: list[Sequence[Any]] = [("read", "samples", "samples in", "ids from")]
    for part in parts:
        key = {None: "position", "": "the first column"}.get(part["id"], repr(part["id"]))
        key = "the header" if part["transposed"] and part["id"] == "" else key
        name = part["name"] + " (no header)" * (part["has_header"] is False)
        rows.append((name, part["samples"], "columns" if part["transposed"] else "rows", key))
    return _table(rows) if parts else ""


def _shared_ids(decisions: dict[str, Any]) -> str:
    if not decisions["shared_ids"] or all(part["id"] is None for part in decisions["parts"]):
        return ""
    pairs = [(f"{one} and {other}", count) for one, other, count in decisions["shared_ids"]]
    return _table([("tables", "shared ids"), *pairs])


def _decisions(summary: dict[str, Any]) -> Iterator[str]:
    decisions = summary["decisions"]
    if decisions["labels"]:
        yield f"Labels: {decisions['labels']}."
    if summary["groups"]:
        by = f", by {decisions['groups']!r}" if decisions["groups"] else ""
        yield f"Groups: {summary['groups']:,}{by}."
    for what, reason in decisions["left_out"].items():
        yield f"Left out: {what} ({reason})."
    for view in dict(decisions["leaks"]):
        columns = some(column for name, column in decisions["leaks"] if name == view)
        yield f"Possible leak: {columns} of the view {view} alone gives the labels."


def _views(summary: dict[str, Any]) -> str:
    rows: list[Sequence[Any]] = [
        ("view", "features", "observed", "missing", "constant columns", "duplicate rows")
    ]
    for view in summary["views"]:
        details = summary["view_details"][view["name"]]
        missing = f"{1 - view['observed'] / summary['samples']:.1%}"
        constant = len(details["constant_columns"])
        rows.append((*view.values(), missing, constant, details["duplicate_rows"]))
    return _table(rows)


def _remarks(summary: dict[str, Any]) -> Iterator[str]:
    for name, details in summary["view_details"].items():
        remarks = ["stored sparse"] if details["sparse"] else []
        remarks += [f"raw {details['kind']}"] * (details["kind"] != "numbers")
        for key in (
            "blank_cells",
            "infinite_cells",
            "zero_rows",
            "text_columns",
            "constant_columns",
        ):
            if value := details[key]:
                shown = f"{value:,}" if isinstance(value, int) else some(value)
                remarks.append(f"{key.replace('_', ' ')}: {shown}")
        if remarks:
            yield f"{name}: {'; '.join(remarks)}"


def _overlap(summary: dict[str, Any]) -> str:
    names = [view["name"] for view in summary["views"]]
    rows = [(name, *counts) for name, counts in zip(names, summary["overlap"], strict=True)]
    return _table([("samples with both", *names), *rows])


def _labels(summary: dict[str, Any]) -> str:
    details, count = summary["label_details"], summary["labels"]["count"]
    if summary["labels"]["kind"] == "classes":
        title, header = f"{count:,} classes.", ["class", "samples"]
    elif summary["labels"]["kind"] == "multilabel":
        title, header = f"{count:,} labels (multilabel).", ["label", "positive", "unknown"]
    else:
        title, header = f"Numeric targets: {count:,}.", ["target", "mean", "unknown"]
    middle = details["mean" if "mean" in header else "positive"]
    columns = [details["names"], middle, details["unknown"]][: len(header)]
    rows = list(zip(*columns, strict=True))
    if count > _MOST_LABELS:
        rows.sort(key=lambda row: -row[1])
        rows[_MOST_LABELS // 2 : -_MOST_LABELS // 2] = [("...", *[""] * (len(header) - 1))]
    return f"{title} Rows with no label known: {details['unlabelled_rows']:,}.\n" + _table(
        [header, *rows]
    )


def _table(rows: Sequence[Sequence[Any]]) -> str:
    """Aligned by hand: importing rich would add a fifth to the time of `mvp inspect`."""
    cells = [[format(cell, _FORMATS.get(type(cell), "")) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = ([name.ljust(first), *map(str.rjust, rest, widths)] for name, *rest in cells)
    return "\n".join("  ".join(line).rstrip() for line in lines)
