"""Checks that call a component directly, by kind."""

from mvplatform.testing.direct import data, parts, scoring, transforms
from mvplatform.testing.direct.common import documents_itself
from mvplatform.testing.subject import CheckFunction

__all__ = ["CHECKS", "documents_itself"]

CHECKS: dict[str, list[CheckFunction]] = {
    "views": [data.loads_consistent_data],
    "readers": [data.reads_consistent_data, data.refuses_a_damaged_file],
    "tasks": [scoring.owns_its_scores],
    "splitters": [data.keeps_held_out_rows_apart],
    "losses": [parts.depends_on_the_model, parts.leaves_unknown_labels_alone],
    "corruptors": [data.corrupts_a_copy_by_its_seed],
    "transforms": [transforms.transforms_rows_independently, transforms.stays_on_its_device],
    "graph_builders": [parts.gives_a_random_walk],
    "fusers": [parts.ignores_absent_views],
    "metrics": [scoring.prefers_the_truth],
}
