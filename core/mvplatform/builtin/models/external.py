"""Another program's predictions, scored and compared like any model's."""

import csv
from typing import Any

import numpy as np
from pydantic import Field

from mvplatform import Context, Dataset, Model, Spec, Transform, UserError, default
from mvplatform.records import as_text

_CSV: dict[str, Any] = {
    "sep": None,
    "engine": "python",
    "encoding": "utf-8-sig",
    "skipinitialspace": True,
    "dtype": str,
    "keep_default_na": False,
    "na_values": [""],
}


class External(Model):
    """Evaluates another program's scores, from a CSV file in the layout of `predictions.csv`.

    The file has the column `id`, then a column for each label or class, or `cluster`. It must
    cover the test rows. Make the other program use the folds of `mvp run --export-folds`.
    """

    name = "external"
    accepts_blanks = True
    target_kinds = None
    view_kinds = ("numbers", "text", "images")
    scores_new_rows = False

    class Settings(Model.Settings):
        transforms: list[Spec[Transform]] = default(
            [], "No transforms are needed, because this model reads no features."
        )
        path: str = Field(
            "predictions-{seed}.csv",
            description="The CSV file of scores. `{seed}` in its name is replaced by each seed.",
        )

    def fit(self, train: Dataset, context: Context) -> None:
        import pandas as pd

        self.file = self.settings.path.replace("{seed}", str(context.seed))
        task = self.shape.rules
        outputs = task.output_names(train, self.shape.outputs)
        names = list(task.columns(outputs, np.zeros((0, self.shape.outputs))))
        try:
            table = pd.read_csv(self.file, **_CSV)
        except (OSError, ValueError, csv.Error) as error:
            raise UserError(f"Cannot read the predictions {self.file}: {error}") from None
        spelt = {as_text(name).casefold(): name for name in ("id", *names)}
        table = table.rename(
            columns=lambda x: x if x in names else spelt.get(as_text(x.strip()).casefold(), x)
        )
        if missing := [name for name in ("id", *names) if name not in table]:
            raise UserError(
                f"{self.file} lacks the columns {missing[:5]}. It should start with the names "
                f"`id` and {names[:5]}; its header is {list(table)[:6]}."
            )
        table = table.dropna(how="all").set_index("id")[names]
        table.index = table.index.map(as_text)
        if not table.index.is_unique:
            raise UserError(
                f"{self.file} repeats the id {table.index[table.index.duplicated()][0]!r}."
            )
        if not task.supervised:  # Clusters may have any names.
            table = pd.get_dummies(table[names[0]].dropna())
            if table.shape[1] > self.shape.outputs:
                raise UserError(
                    f"{self.file} has {table.shape[1]} clusters, not {self.shape.outputs}."
                )
        self.table = table.apply(pd.to_numeric, errors="coerce").astype(task.score_type)

    def predict(self, data: Dataset) -> np.ndarray:
        if not hasattr(self, "table"):
            raise UserError("An external model only replays its file, and cannot score new rows.")
        scores = self.table.reindex([as_text(str(name)) for name in data.ids]).to_numpy()
        if (absent := ~np.isfinite(scores).all(1)).any():
            raise UserError(
                f"{self.file} has no numeric scores for {absent.sum()} of the {len(data)} rows to "
                f"score, such as id {data.ids[absent][0]}. Are its folds the same, and its "
                "decimal mark a point?"
            )
        return np.pad(scores, ((0, 0), (0, self.shape.outputs - scores.shape[1])))
