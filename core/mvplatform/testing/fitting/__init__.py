"""Checks of a model, or of a part inside a small network, through whole runs."""

from mvplatform.testing.fitting import awkward, devices, learning, repeating
from mvplatform.testing.subject import CheckFunction

CHECKS: list[CheckFunction] = [
    learning.learns_a_clear_signal,
    repeating.repeats_with_its_seed,
    learning.does_not_fit_held_out_rows,
    learning.ignores_unknown_labels,
    awkward.takes_one_to_seven_views,
    learning.uses_its_last_view,
    awkward.needs_no_complete_sample,
    awkward.takes_degenerate_data,
    learning.trains_every_parameter,
    repeating.survives_save_and_load,
    repeating.scores_rows_independently,
    learning.runs_transductively,
    awkward.refits_without_validation,
    devices.stays_on_its_device,
    devices.agrees_across_devices,
]
TASK_CHECKS: list[CheckFunction] = [
    learning.learns_a_clear_signal,
    repeating.survives_save_and_load,
    devices.stays_on_its_device,
]
"""Those that a task gets, with a small network as its model."""
