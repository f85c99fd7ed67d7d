"""The model that the task names."""

from typing import Any

from pydantic import ConfigDict

from mvplatform import Model, Shape, Task, resolve


class Auto(Model):
    """The default model of the task. Any other setting is passed on to that model."""

    name = "auto"
    target_kinds = None

    class Settings(Model.Settings):
        model_config = ConfigDict(extra="allow")

    def __new__(cls, settings: Any, shape: Shape) -> Any:
        return resolve(Model, cls.stands_for(settings, shape.rules)).build(shape)

    @classmethod
    def serves_task(cls, task: Task) -> bool:
        return task.default_model is not None

    @classmethod
    def stands_for(cls, settings: Any, task: Task) -> dict[str, Any]:
        return {
            "use": task.default_model,
            "transforms": settings.transforms,
            **settings.model_extra,
        }
