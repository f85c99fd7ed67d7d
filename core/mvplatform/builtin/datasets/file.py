"""A user's path, read by whichever reader takes it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pydantic
from pydantic import Field

from mvplatform import Dataset, Reader, Schema, Source, Spec, UserError, choices, installed_as
from mvplatform.data import about, find_leaks, log, some

_KIND = "label_kind"
_OTHER_VIEWS = "'views.views=[NAME,NAME]', which names the other views"


class File(Source):
    """Your own file or folder, in any installed format. Further keys are passed to its reader."""

    name = "file"

    class Settings(Source.Settings):
        path: str = Field(min_length=1, description="The file or folder that holds the data.")
        reader: Spec[Reader] | None = Field(
            None,
            description="The reader to use. By default it is the one that recognises the path.",
        )
        pending: dict[str, Any] = Field(
            {},
            description="For internal use. It holds the reader's settings until a reader is found.",
            exclude=True,
        )

        @pydantic.model_validator(mode="before")
        @classmethod
        def _hand_to_the_reader(cls, values: Any, info: pydantic.ValidationInfo) -> Any:
            if not isinstance(values, dict) or not isinstance(values.get("path"), str):
                return values
            given, readers = dict(values), installed_as(Reader, info.context)
            path, name, inherited = (
                given.pop("path"),
                given.pop("reader", None),
                given.pop("inherited", {}),
            )
            name = name or _claimant(Path(path).expanduser(), readers, inherited.get("reader"))
            if name not in readers:
                _refuse_unknown(given, readers)
                return {"path": path, "reader": name, "pending": given}
            return {"path": path, "reader": {"use": name} | _for(name, given, inherited, readers)}

        @pydantic.model_serializer
        def _beside_the_path(self) -> dict[str, Any]:
            settings = self.reader.dump() if self.reader else {"use": None} | self.pending
            return {"path": self.path, "reader": settings.pop("use"), **settings}

    def load(self) -> Dataset:
        return self._read(None)

    def load_like(self, schema: Schema) -> Dataset:
        return self._read(schema)

    def remembered(self) -> dict[str, Any]:
        reader = self.settings.reader
        return {
            "reader": reader.use,
            **reader.settings.model_dump(mode="json", exclude_defaults=True),
        }

    def _read(self, expected: Schema | None) -> Dataset:
        with about(path := Path(self.settings.path).expanduser()):
            if not path.exists():
                nearby = [other.name for other in path.parent.glob(f"[!.]*{path.suffix}")]
                hint = (
                    f" {choices(path.name, nearby)}"
                    if path.suffix and 0 < len(nearby) <= 10
                    else ""
                )
                raise UserError(f"There is no such file or folder.{hint}")
            if self.settings.reader is None:
                raise _unreadable(path)
            reader = self.settings.reader.build()
            if expected and expected.with_labels and getattr(reader.settings, _KIND, "") is None:
                # A few rows may not show their kind: all targets whole, or one label in each list.
                reader.settings = reader.settings.model_copy(update={_KIND: expected.label_kind})
            data = reader.read(path, expected)
            if expected:
                return data
            _refuse_idle_label_settings(data, reader.settings)
            return _with_leaks_named(data)


def _refuse_idle_label_settings(data: Dataset, settings: Any) -> None:
    if data.labels is None and getattr(settings, "labels", None) is None:
        for key in (key for key in (_KIND, "label_sep", "zero") if getattr(settings, key, None)):
            raise UserError(
                f"views.{key} is set, but no labels were found. Say where they are with "
                "--set views.labels=NAME or, for a column, --set views.label_columns=NAME."
            )


def _with_leaks_named(data: Dataset) -> Dataset:
    leaks = find_leaks(data)
    for view in data.views:
        if columns := [column for name, column in leaks if name == view.name]:
            advice = f"'views.drop=[\"{columns[0]}\"]'" if view.columns else _OTHER_VIEWS
            log.warning(
                f"View {view.name!r}: the labels follow exactly from the column {some(columns)}"
                f"{', each' * (len(columns) > 1)} alone. If it was made from them, or will not be "
                f"known for new rows, leave it out with --set {advice}."
            )
    return replace(data, decisions=replace(data.decisions, leaks=leaks))


def _claimant(path: Path, readers: dict[str, Any], remembered: str | None) -> str | None:
    """The one reader that takes the path. A saved model's own wins over any other."""
    with about(path):
        names = [name for name, reader in readers.items() if _takes(reader, path)]
        if remembered in names:
            return remembered
        if len(names) > 1:
            raise UserError(
                f"The readers {' and '.join(names)} both take this path. Choose one, as in "
                f"--set views.reader={names[0]}."
            )
    return next(iter(names), None)


def _takes(reader: Any, path: Path) -> bool:
    """A faulty reader of another format must not stop this one."""
    try:
        return bool(reader.takes(path))
    except (UserError, OSError):
        raise
    except Exception as error:
        log.warning(
            f"The reader {reader.name!r} was passed over, as it failed on {path}: {error!r}"
        )
        return False


def _for(
    name: str, given: dict[str, Any], inherited: dict[str, Any], readers: dict[str, Any]
) -> dict[str, Any]:
    """The given settings over a saved model's. Each given one takes effect or is refused."""
    reader, others = readers[name], _fields(readers)
    own = reader.Settings.model_fields.keys()
    barred: tuple[str, ...] = () if inherited.get("reader") == name else reader.own_settings
    if "views" in given and inherited.get("id") == "none":
        barred = (*barred, "labels")  # By position, the old labels would fit other rows unnoticed.
    for key in given.keys() & others.keys() - own:
        # A stored recipe may list the settings of every format, at their defaults.
        if given.pop(key) not in others[key]:
            raise UserError(
                f"views.{key} does not apply to the format {name!r}. {choices(key, own)}"
            )
    return {k: v for k, v in inherited.items() if k in own and k not in barred} | given


def _fields(readers: dict[str, Any]) -> dict[str, list[Any]]:
    """The settings of all readers, with their defaults."""
    defaults: dict[str, list[Any]] = {}
    for reader in readers.values():
        for key, field in reader.Settings.model_fields.items():
            defaults.setdefault(key, []).append(field.default)
    return defaults


def _refuse_unknown(given: dict[str, Any], readers: dict[str, Any]) -> None:
    for key in given.keys() - (known := _fields(readers)).keys():
        raise UserError(f"{key}: no such key. {choices(key, known)}")


def _unreadable(path: Path) -> UserError:
    endings = sorted({x for reader in installed_as(Reader).values() for x in reader.suffixes})
    held = some(sorted(x.name for x in path.glob("[!.]*"))) or "nothing"
    what = f"It holds {held}" if path.is_dir() else "This is not a format that can be read"
    return UserError(
        f"{what}. Give a folder of tables, or a file that ends in {', '.join(endings)}. "
        "`mvp list readers` describes the installed formats."
    )
