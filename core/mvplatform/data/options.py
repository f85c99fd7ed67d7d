"""The reader settings: what a user says where a file cannot speak for itself."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt

NONE = "none"


def _as_text(value: object) -> object:
    return str(value) if type(value) in (int, float) else value


Name = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[Name], BeforeValidator(lambda x: x if isinstance(x, list) else [x])]
Character = Annotated[str, Field(pattern=r"^[\t -~]$")]


class ReadOptions(BaseModel):
    """Whatever is left unset follows from the structure of the file."""

    model_config = ConfigDict(defer_build=True)

    views: Names = Field(
        default=[],
        description="The variables, tables or LEAR descriptors that are the views, in order. "
        "`X.0` is the first entry of a cell, and `a+b` stacks the samples of two variables.",
    )
    labels: Name | None = Field(
        default=None, description="The variable or table that holds the labels, or `none`."
    )
    label_kind: Literal["multilabel", "classes"] | None = Field(
        default=None, description="Whether a sample may have several labels, or has one class."
    )
    zero: Literal["unknown", "negative"] | None = Field(
        default=None, description="What 0 means in a label matrix that holds -1, 0 and +1."
    )
    present: Name | None = Field(
        default=None,
        description="The samples x views variable that marks present views by 1, or `none`.",
    )
    samples: Literal["rows", "columns"] | None = Field(
        default=None,
        description="Which way the samples run in the matrices of a .mat or .npz file.",
    )
    id: Name | None = Field(
        default=None, description="The column that joins the tables. `none` pairs rows by position."
    )
    label_columns: Names = Field(default=[], description="The table columns that hold the labels.")
    label_sep: Character | None = Field(
        default=None, description="The separator in a list of labels."
    )
    text: Names = Field(
        default=[], description="Table columns that are text, even if they hold numbers."
    )
    blank: Names = Field(
        default=[], description="More spellings of an empty table cell, such as -999."
    )
    sep: Character | Literal["tab"] | None = Field(
        default=None, description="The separator between cells."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark of the tables."
    )
    encoding: str = Field(default="utf-8", description="The text encoding of the tables.")
    header: PositiveInt | Literal["none"] | None = Field(
        default=None, description="The line that names the columns, counted from 1, or `none`."
    )
