"""What all components share: a name, typed settings, and slots that hold other components."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Protocol, TypeVar, get_args

import pydantic
from pydantic_core import core_schema

from mvplatform.components.merge import merge, spelt_out
from mvplatform.errors import UserError

TaskName = Literal["multilabel", "classification", "clustering"]


class Settings(pydantic.BaseModel):
    """Typed settings that refuse unknown keys. A partly given default keeps its other values."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _complete_from_default(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        base = cls.model_fields[str(info.field_name)].default
        if isinstance(base, dict) and "use" in base:
            value = spelt_out(value)
        return merge(base, value) if isinstance(base, dict | list) else value


def default(value: Any, description: str) -> Any:
    """The default of a slot or of nested settings, written as it would be in a recipe."""
    return pydantic.Field(value, description=description, validate_default=True)


class Component:
    """A named, configurable piece. Its docstring gives its equation, shapes and source."""

    kind: ClassVar[str]
    name: ClassVar[str]
    tasks: ClassVar[tuple[TaskName, ...]] = get_args(TaskName)
    min_views: ClassVar[int] = 1

    class Settings(Settings):
        pass

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings

    @classmethod
    def conflicts(cls, settings: Any) -> Iterable[str]:
        """Why these settings, each valid alone, cannot work together."""
        return ()

    @classmethod
    def files(cls, settings: Any) -> Iterable[Path]:
        """Files that it reads besides the data. Their content joins a run's identity."""
        return ()


class Finder(Protocol):
    def find(self, kind: str, name: str) -> Any: ...


C = TypeVar("C", bound=Component, covariant=True)


@dataclass(frozen=True)
class Spec(Generic[C]):
    """A chosen component with its validated settings. `Spec[Fuser]` is the type of a slot."""

    use: str
    component: type[C]
    settings: Any

    def build(self, *arguments: Any) -> C:
        """A new instance. Models, fusers and losses take a `Shape`."""
        return self.component(self.settings, *arguments)

    def dump(self) -> dict[str, Any]:
        """As a recipe writes it, with every default filled in."""
        return {"use": self.use, **self.settings.model_dump(mode="json")}

    def walk(self) -> Iterator[Spec[Component]]:
        """This component and all that its slots hold."""
        yield self
        yield from specs_in(self.settings)

    @classmethod
    def parse(cls, kind: type[Component], value: Any, finder: Finder) -> Spec[Any]:
        if isinstance(value, Spec):
            return value
        given = spelt_out(value)
        if not isinstance(given, dict) or not isinstance(given.get("use"), str):
            raise UserError(f"expected {{use: NAME, ...}} naming one of the {kind.kind}")
        component = finder.find(kind.kind, given["use"])
        values = {key: item for key, item in given.items() if key != "use"}
        settings = component.Settings.model_validate(values, context=finder)
        if conflicts := list(component.conflicts(settings)):
            raise UserError(" ".join(conflicts))
        return cls(given["use"], component, settings)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        (kind,) = get_args(source)
        return core_schema.with_info_plain_validator_function(
            lambda value, info: cls.parse(kind, value, info.context),
            serialization=core_schema.plain_serializer_function_ser_schema(cls.dump),
        )


def specs_in(value: Any) -> Iterator[Spec[Component]]:
    """Every component inside these settings, at any depth."""
    if isinstance(value, Spec):
        yield from value.walk()
    elif isinstance(value, pydantic.BaseModel):
        yield from specs_in([item for _, item in value])
    elif isinstance(value, list):
        for item in value:
            yield from specs_in(item)
