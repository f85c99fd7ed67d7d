"""An audit from its fits to its file, with what it prints."""

from pathlib import Path

import click
import numpy as np
from rich.console import Console
from rich.progress import Progress

from mvplatform import Plan, UserError, pick_device
from mvplatform.records import Writer, rows_csv
from mvplatform_toolkit.audit.held_out import held_out_scores
from mvplatform_toolkit.audit.judged import judged_entries
from mvplatform_toolkit.audit.listing import COLUMNS, ranked
from mvplatform_toolkit.audit.noise import beliefs


def run_audit(
    plan: Plan, writer: Writer, out: Path, top: int, parts: int, repeats: int, device: str
) -> None:
    labels = plan.inputs.data.labels
    if labels is None or not plan.task.supervised:
        cause = "the data has no labels" if labels is None else "this recipe's task is clustering"
        raise UserError(
            f"There is nothing to audit: {cause}. An audit needs labels, and a recipe that learns "
            "from them, such as auto_multilabel or auto_classification."
        )
    if labels.kind not in ("multilabel", "classes"):
        raise UserError(f"An audit needs labels or classes, and these targets are {labels.kind}.")
    if labels.kind == "classes" and len(labels.names) < 2:
        raise UserError("There is nothing to audit: the data has only one class.")
    writer.check(out)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        fits = bar.add_task("fits", total=1 + parts * repeats)
        scores = held_out_scores(
            plan, parts, repeats, pick_device(device), lambda: bar.advance(fits)
        )
    judged, remarks = judged_entries(plan.data, held_out := ~np.isnan(scores[:, 0]))
    scores[~held_out] = plan.task.baseline(labels)
    given, unknown = ranked(plan.data, beliefs(scores, labels, plan.data.groups), top, judged)
    writer.write(out, rows_csv(COLUMNS, given + unknown))
    for lines, kind, state in ((given, "given", "wrong"), (unknown, "unknown", "as suggested")):
        if lines:
            likely = sum(line[-1] > 0.5 for line in lines)
            click.echo(f"Listed {len(lines):,} {kind} entries; {likely:,} are probably {state}.")
    click.echo("\n".join([*remarks, f"Wrote {out}"]))
