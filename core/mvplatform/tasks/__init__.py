"""The three tasks: which labels each takes, how it is scored, and what selects an epoch."""

from dataclasses import dataclass

from mvplatform.components.base import TaskName
from mvplatform.data.dataset import Labels
from mvplatform.errors import UserError


@dataclass(frozen=True)
class Task:
    name: TaskName
    label_kind: str
    metrics: tuple[str, ...]
    """The first one chooses settings and epochs on the validation rows."""

    @property
    def supervised(self) -> bool:
        """Whether the model sees labels, and rows are held out."""
        return self.name != "clustering"

    def check(self, labels: Labels | None) -> None:
        if self.supervised and (labels is None or labels.kind != self.label_kind):
            found = {"multilabel": "several labels a sample", "classes": "one class a sample"}
            raise UserError(
                f"The task {self.name} needs {found[self.label_kind]}, and the data has "
                f"{found[labels.kind] if labels else 'no labels'}."
            )


_RANKING = ("ap", "one_minus_hl", "one_minus_rl", "auc", "one_minus_oe", "one_minus_cov")
TASKS = {
    task.name: task
    for task in (
        Task("multilabel", "multilabel", _RANKING),
        Task("classification", "classes", ("acc", "macro_f1")),
        Task("clustering", "classes", ("acc", "nmi", "ari")),
    )
}


def task_for(labels: Labels | None, served: tuple[TaskName, ...]) -> Task:
    """The first task that suits these labels and that the model serves."""
    suited = [
        task
        for task in TASKS.values()
        if not task.supervised or (labels and labels.kind == task.label_kind)
    ]
    return next((task for task in suited if task.name in served), TASKS[served[0]])
