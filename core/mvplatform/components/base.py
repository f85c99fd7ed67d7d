"""What all components share: a name, typed settings, and slots that hold other components."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Final, get_args

import pydantic
from pydantic_core import PydanticCustomError, core_schema

from mvplatform.components.merge import item_names, merge, spelt_out
from mvplatform.errors import UserError, choices
from mvplatform.registry import Registry, Written, bare, installed

if TYPE_CHECKING:
    from mvplatform.components.task import Task

TaskName = str
"""The name of a task, such as `multilabel` or `clustering`."""
CATEGORICAL = ("multilabel", "classes", "none")
"""The kinds of target that models and metrics take unless they say otherwise."""


class Settings(pydantic.BaseModel):
    """The base class of typed settings. It refuses unknown keys.

    Where a recipe gives only some keys of a nested default, the others keep their values. A setting
    called `path` or `*_file` names a file. It may be relative to the recipe, and its content is
    part of a run's identity.
    """

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _suggest_for_unknown_keys(cls, values: Any, validate: Any) -> Any:
        try:
            return validate(values)
        except pydantic.ValidationError as error:
            details = [_with_choices(detail, cls.model_fields) for detail in error.errors()]
            raise pydantic.ValidationError.from_exception_data(error.title, details) from None

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _complete_from_default(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        base = cls.model_fields[str(info.field_name)].default
        if isinstance(base, dict) and "use" in base:
            value = spelt_out(value)
        return merge(base, value) if isinstance(base, dict | list) else value


def _with_choices(detail: Any, valid: Iterable[str]) -> Any:
    kind, message = detail["type"], detail["msg"]
    if kind == "extra_forbidden":
        kind, message = "unknown_setting", f"no such key. {choices(detail['loc'][-1], valid)}"
    elif kind == "value_error":
        message = message.removeprefix("Value error, ")
    error = PydanticCustomError(kind, "{message}", {"message": message})
    return {"type": error, "loc": detail["loc"], "input": detail["input"]}


def default(value: Any, description: str) -> Any:
    """Declare a slot or nested settings, with a default that is written as in a recipe.

    ```py
    fuser: Spec[Fuser] = default({"use": "masked_mean"}, "How the views are merged.")
    ```
    """
    return pydantic.Field(value, description=description, validate_default=True)


class Component:
    """The base class of everything that a recipe can name.

    A subclass has a `name`, a docstring for `mvp list`, and optionally an inner class `Settings`
    whose validated values arrive as `self.settings`.
    """

    kind: ClassVar[str]
    """The kind of component, such as `models`. Each base class sets it."""
    name: ClassVar[str]
    """The name by which a recipe chooses this component."""
    target_kinds: ClassVar[tuple[str, ...] | None] = None
    """The kinds of target that it takes, such as `classes` or `numbers`. None allows any."""
    tasks: ClassVar[tuple[TaskName, ...]] = ()
    """The only tasks that the component serves. If given, this overrides `target_kinds`."""
    min_views: ClassVar[int] = 1
    """The smallest number of views that the component works with."""

    class Settings(Settings):
        pass

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings
        """The validated values of the component's `Settings`."""

    @classmethod
    def conflicts(cls, settings: Any) -> Iterable[str]:
        """Return a message for each way in which these valid settings contradict each other."""
        return ()

    @classmethod
    def serves_task(cls, task: Task) -> bool:
        """Whether the component can be used in this task."""
        if cls.tasks:
            return task.name in cls.tasks
        return cls.target_kinds is None or task.target_kind in cls.target_kinds

    @classmethod
    def task_defaults(cls, task: Task) -> dict[str, Any]:
        """Return the settings that replace its defaults in this task, written as in a recipe."""
        return {}


class Spec[C: Component]:
    """A chosen component with its validated settings. `Spec[Fuser]` is the type of a slot."""

    def __init__(self, kind: type[Component], value: Any, registry: Registry) -> None:
        self.given = given = spelt_out(value)
        if not isinstance(given, dict) or not isinstance(given.get("use"), str):
            raise UserError(f"expected {{use: NAME, ...}} naming one of the {kind.kind}")
        self.plugin = registry.owner(kind.kind, given["use"])
        """The plugin that the component comes from."""
        owners = registry.owners(kind.kind)[name := bare(given["use"])]
        self.component: Final[type[C]] = owners[self.plugin]
        self.use = name if len(owners) == 1 else f"{self.plugin}:{name}"
        """Its name, with its plugin's where several plugins have that name."""
        chose = isinstance(given["use"], Written) and ":" not in given["use"]
        self.shadows = [plugin for plugin in owners if chose and plugin != self.plugin]
        """The other plugins that have the bare name which a user wrote."""
        self._registry: Registry | None = registry.scoped(home=self.plugin)
        values = {key: item for key, item in given.items() if key != "use"}
        if registry.task:
            values = merge(self.component.task_defaults(registry.task), values)
        self.settings: Any = self.component.Settings.model_validate(values, context=self._registry)
        if conflicts := list(self.component.conflicts(self.settings)):
            raise UserError(" ".join(conflicts))

    @property
    def registry(self) -> Registry:
        """The plugins among which it was found, with its own as their `home`."""
        return self._registry or installed().scoped(home=self.plugin)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_registry": None}  # Another process has its own plugins.

    def __repr__(self) -> str:
        return f"Spec({self.dump()})"

    def build(self, *arguments: Any) -> C:
        """Make an instance of the component. Models, fusers and losses take a `Shape`."""
        return self.component(self.settings, *arguments)

    def for_task(self, task: Task) -> Spec[C]:
        """Return this choice with the defaults that the component has in the given task."""
        given = self.given | {"use": f"{self.plugin}:{self.component.name}"}
        spec = Spec[C](self.component, given, self.registry.scoped(task=task))
        spec.shadows = self.shadows
        return spec

    def dump(self) -> dict[str, Any]:
        """Return this choice as a recipe writes it, with every default filled in."""
        return {"use": self.use, **self.settings.model_dump(mode="json")}

    def walk(self) -> Iterator[Spec[Component]]:
        """Yield this component, and every component in its slots at any depth."""
        yield self
        yield from specs_in(self.settings)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        (kind,) = get_args(source)
        return core_schema.with_info_plain_validator_function(
            lambda value, info: resolve(kind, value, info.context),
            serialization=core_schema.plain_serializer_function_ser_schema(cls.dump),
        )


def resolve[C: Component](kind: type[C], value: Any, registry: Registry | None = None) -> Spec[C]:
    """Validate `{"use": NAME, ...settings}`, or a bare name, as a component of this kind.

    `resolve(Fuser, "masked_mean").build(shape)` gives a ready part.
    """
    return value if isinstance(value, Spec) else Spec(kind, value, registry or installed())


def by_name[C: Component](specs: list[Spec[C]]) -> dict[str, Spec[C]]:
    """Each under its component's name, with its number added where that name repeats."""
    names = item_names([spec.component.name for spec in specs])
    return {
        f"{spec.component.name}_{name}" if name.isdigit() else name: spec
        for name, spec in zip(names, specs, strict=True)
    }


def specs_in(value: Any) -> Iterator[Spec[Component]]:
    """Every component inside these settings, at any depth."""
    if isinstance(value, Spec):
        yield from value.walk()
    elif isinstance(value, pydantic.BaseModel):
        yield from specs_in([item for _, item in value])
    elif isinstance(value, list):
        for item in value:
            yield from specs_in(item)


def installed_as[C: Component](
    kind: type[C], registry: Registry | None = None
) -> dict[str, type[C]]:
    """Every installed component of a kind, by the name that `resolve` takes for it."""
    return {
        name if len(owners) == 1 else f"{plugin}:{name}": component
        for name, owners in (registry or installed()).owners(kind.kind).items()
        for plugin, component in owners.items()
    }
