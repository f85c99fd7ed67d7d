"""The reader and its settings. It imports anndata only when it reads a file."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from mvplatform import Dataset, Reader, Schema

Names = Annotated[list[str], BeforeValidator(lambda x: x if isinstance(x, list) else [x])]


class AnnDataReader(Reader):
    """An AnnData file, or a MuData file with a view for each modality."""

    name = "anndata"
    suffixes = (".h5ad", ".h5mu")
    own_settings = ("views", "labels")

    class Settings(Reader.Settings):
        model_config = ConfigDict(coerce_numbers_to_str=True)

        views: dict[str, str] | Names | None = Field(
            None,
            description="The matrices that are the views, such as `rna` or `rna/layers/counts`, "
            "as a list or by the name of each view. By default, the `X` of each modality.",
        )
        labels: Literal["none"] | None = Field(None, description="`none` reads no labels.")
        label_columns: Names = Field([], description="The columns of `obs` that hold the labels.")
        label_kind: Literal["multilabel", "classes", "numbers"] | None = Field(
            None, description="Whether a sample has several labels, one class, or numeric targets."
        )
        blank: Names = Field([], description="More spellings of an unknown label.")
        groups: str | None = Field(
            None, description="The column of `obs` whose samples stay together in every split."
        )
        drop: Names = Field([], description="Features to leave out, by name or pattern.")

    def read(self, path: Path, expected: Schema | None = None) -> Dataset:
        from mvplatform_anndata.dataset import read_dataset

        return read_dataset(path, self.settings, expected)
