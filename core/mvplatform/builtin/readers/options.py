"""The readers' settings: what a user says where a file cannot speak for itself."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from mvplatform import Reader

NONE = "none"


def _as_text(value: object) -> object:
    return str(value) if type(value) in (int, float) else value


Name = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[Name], BeforeValidator(lambda x: x if isinstance(x, list) else [x])]
Character = Annotated[str, Field(pattern=r"^[\t -~]$")]


class ReadOptions(Reader.Settings):
    """What every built-in format takes. Whatever is left unset follows from the file."""

    views: Names = Field(
        [],
        description="The variables, tables or LEAR descriptors that are the views, in order. "
        "`X.0` is the first entry of a cell, and `a+b` stacks the samples of two variables.",
    )
    labels: Name | None = Field(
        None, description="The variable or table that holds the labels, or `none`."
    )
    label_kind: Literal["multilabel", "classes", "numbers"] | None = Field(
        None, description="Whether a sample has several labels, one class, or numeric targets."
    )


class LearOptions(ReadOptions):
    encoding: str = Field("utf-8", description="The text encoding of the label names.")


class MatrixOptions(ReadOptions):
    zero: Literal["unknown", "negative"] | None = Field(
        None, description="What 0 means in a label matrix that holds -1, 0 and +1."
    )


class ArrayOptions(MatrixOptions):
    present: Name | None = Field(
        None, description="The samples x views variable that marks present views by 1, or `none`."
    )
    samples: Literal["rows", "columns"] | None = Field(
        None, description="Which way the samples run in the matrices."
    )


class TableOptions(MatrixOptions):
    id: Name | None = Field(
        None, description="The column that joins the tables. `none` pairs rows by position."
    )
    label_columns: Names = Field([], description="The columns that hold the labels.")
    label_sep: Character | None = Field(None, description="The separator in a list of labels.")
    text: Names = Field([], description="Columns that are text, even if they hold numbers.")
    blank: Names = Field([], description="More spellings of an empty cell, such as -999.")
    sep: Character | Literal["tab"] | None = Field(None, description="The separator between cells.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    encoding: str = Field("utf-8", description="The text encoding.")
    header: PositiveInt | Literal["none"] | None = Field(
        None, description="The line that names the columns, counted from 1, or `none`."
    )
