"""The readers' settings: what a user says where a file cannot speak for itself."""

from typing import Annotated, Literal, Self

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

    labels: Name | None = Field(
        None, description="The variable or table that holds the labels, or `none`."
    )
    label_kind: Literal["multilabel", "classes", "numbers"] | None = Field(
        None, description="Whether a sample has several labels, one class, or numeric targets."
    )


class LearOptions(ReadOptions):
    views: Names = Field([], description="The descriptors that are the views, in order.")
    encoding: str = Field("utf-8", description="The text encoding of the label names.")


class MatrixOptions(ReadOptions):
    views: Annotated[
        list[Name] | dict[Name, Names],
        BeforeValidator(lambda x: x if isinstance(x, list | dict) else [x]),
    ] = Field(
        default_factory=list,  # A mapping would address the items of a plain default.
        description="The tables or variables that are the views, in order, or a mapping from each "
        "view's name to its table or variable. In a single table, the mapping gives each view's "
        "columns, by name or pattern. `X.0` is the first entry of a cell, and `a+b` stacks the "
        "samples of two variables.",
    )
    zero: Literal["unknown", "negative"] | None = Field(
        None, description="What 0 means in a label matrix that holds -1, 0 and +1."
    )
    samples: Literal["rows", "columns"] | None = Field(
        None, description="Whether the views have a row or a column for each sample."
    )
    groups: Name | None = Field(
        None,
        description="The column or variable, such as a patient's number, whose rows stay together "
        "in every split. It is no feature and no label.",
    )

    def named_views(self) -> list[tuple[str | None, str]]:
        """What `views` names, each after the name that it gives the view, if any."""
        if isinstance(self.views, dict):
            return [(view, source) for view, sources in self.views.items() for source in sources]
        return [(None, source) for source in self.views]


class ArrayOptions(MatrixOptions):
    present: Name | None = Field(
        None, description="The samples x views variable that marks present views by 1, or `none`."
    )


class Layout(Reader.Settings):
    """How a text file or a sheet is written."""

    sep: Character | Literal["tab", "space"] | None = Field(
        None, description="The separator between cells."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    encoding: str | None = Field(None, description="The text encoding.")
    header: PositiveInt | Literal["none"] | None = Field(
        None, description="The line that names the columns, counted from 1, or `none`."
    )


class TableOptions(Layout, MatrixOptions):
    id: Name | list[Name] | None = Field(
        None,
        description="The column that joins the tables. Of a list of names, each table uses the "
        "first that it has. `none` pairs rows by position.",
    )
    drop: Names = Field([], description="Columns to leave out, by name or by a pattern like `q_*`.")
    label_columns: Names = Field([], description="The columns that hold the labels.")
    label_sep: Character | None = Field(None, description="The separator in a list of labels.")
    text: Names = Field([], description="Columns that are text, even if they hold numbers.")
    blank: Names = Field([], description="More spellings of an empty cell, such as -999.")
    encoding: str = Field("utf-8", description="The text encoding.")
    tables: dict[Name, Layout] = Field(
        default_factory=dict,
        description="The `sep`, `decimal`, `encoding` or `header` of single tables, by name.",
    )

    def of_table(self, *names: str) -> Self:
        """These settings, with the layout that `tables` gives to a table of one of these names."""
        own = next((self.tables[name] for name in names if name in self.tables), Layout())
        return self.model_copy(update=own.model_dump(exclude_none=True))

    @property
    def above_header(self) -> int:
        """The number of lines that `header` says come before it."""
        return self.header - 1 if isinstance(self.header, int) else 0

    @property
    def ids(self) -> list[str]:
        """The names that the id column may have."""
        if isinstance(self.id, list):
            return self.id
        return [] if self.id is None or self.id == NONE else [self.id]
