"""The `train` settings of a gradient model, and the stages that they describe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field, PositiveFloat, PositiveInt

from mvplatform.components.base import Settings
from mvplatform.errors import UserError


class Optimization(Settings):
    """What a stage may set for itself, and otherwise inherits from `train`."""

    epochs: PositiveInt = Field(
        200, description="The largest number of epochs to train for, including any warm-up."
    )
    batch_size: PositiveInt | Literal["full"] = Field(
        "full",
        description="The largest number of rows in a batch, or `full` for all rows at once. An "
        "epoch's batches are of equal size.",
    )
    optimizer: Literal["adamw", "sgd"] = Field(
        "adamw", description="The optimiser, `adamw` or `sgd`. AdamW with no weight decay is Adam."
    )
    lr: PositiveFloat = Field(1e-3, description="The learning rate.")
    schedule: Literal["constant", "cosine"] = Field(
        "constant", description="The learning-rate schedule, `constant` or `cosine`."
    )
    lr_warm_up: int = Field(
        0,
        ge=0,
        description="The number of first epochs in which the learning rate rises linearly to `lr`.",
    )
    lr_decay: float = Field(
        1.0, gt=0, le=1, description="The factor by which the learning rate falls in each epoch."
    )
    momentum: float = Field(0.9, ge=0, lt=1, description="SGD's momentum, or Adam's first beta.")
    second_momentum: float = Field(0.999, ge=0, lt=1, description="Adam's second beta.")
    weight_decay: float = Field(0.0, ge=0, description="The weight decay of all parameters.")
    clip: PositiveFloat | None = Field(
        None,
        description="The largest norm that a step's gradient may have. `null` turns clipping off.",
    )


class StageSettings(Optimization):
    """One item of `train.stages`."""

    name: str = Field(
        min_length=1,
        description="The name of the stage, as used by `--set` and shown to the model.",
    )
    losses: Annotated[list[str], Field(min_length=1)] | None = Field(
        None,
        description="The names of the model's losses that count in this stage. By default all "
        "count.",
    )
    parameters: Annotated[list[str], Field(min_length=1)] | None = Field(
        None,
        description="The names of the layers to train in this stage, such as `head`. By default "
        "all are trained.",
    )

    @pydantic.model_serializer(mode="wrap")
    def _only_its_own(self, serialize: Any) -> Any:
        return {k: v for k, v in serialize(self).items() if k in self.model_fields_set}


class Training(Optimization):
    """The `train` settings of a gradient model."""

    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto",
        description="The precision of matrix products in training: `float32`, `bfloat16`, or "
        "`auto` for bfloat16 on hardware that supports it.",
    )
    monitor: str | None = Field(
        None,
        description="The validation metric that chooses the best epoch. By default it is the "
        "task's first metric.",
    )
    patience: PositiveInt | None = Field(
        20,
        description="Training stops after this many epochs without a better validation score. "
        "`null` runs every epoch.",
    )
    validate_every: PositiveInt = Field(1, description="The number of epochs between validations.")
    stages: list[StageSettings] = Field(
        [],
        description="The stages of training in order, each with its own optimiser, schedule and "
        "losses.",
    )

    @pydantic.model_validator(mode="after")
    def _stages_fit(self) -> Training:
        if len({stage.name for stage in self.stages}) < len(self.stages):
            raise UserError("two stages have the same name.")
        for name in (name for name, epochs in self._shares().items() if epochs < 1):
            raise UserError(
                f"train.epochs is the total, and its {self.epochs} leave no epoch for the stage "
                f"{name!r}. Raise it, or give that stage `epochs` of its own."
            )
        return self

    def listed(self) -> list[StageSettings]:
        """The stages with what they inherit filled in. Without any, there is one called `train`."""
        shared = self.model_dump(include=set(Optimization.model_fields))
        shares = {name: {"epochs": epochs} for name, epochs in self._shares().items()}
        given = [x.model_dump() | shares.get(x.name, {}) for x in self.stages]
        return [StageSettings.model_validate(shared | x) for x in given or [{"name": "train"}]]

    def overridden(self) -> set[str]:
        """The keys that have no effect here, because every stage sets them for itself."""
        keys = set(Optimization.model_fields) - {"epochs"} if self.stages else set()
        return keys.intersection(*(stage.model_fields_set for stage in self.stages))

    def _shares(self) -> dict[str, int]:
        """Stages that give no `epochs` share what the others leave of the total."""
        names = [x.name for x in self.stages if "epochs" not in x.model_fields_set]
        left = self.epochs - sum(x.epochs for x in self.stages if x.name not in names)
        return {name: (left + at) // len(names) for at, name in enumerate(names)}


@dataclass(frozen=True)
class Stage:
    """A stage of training: a range of epochs with one objective."""

    name: str
    epochs: range
    """The stage's epochs, counted from 0 over the whole fit."""
    losses: tuple[str, ...]
    """The names of the losses that count."""
    settings: StageSettings
    continues: bool = False
    """Whether it keeps the optimiser and the schedule of the stage before it. A stage that a
    part's `first_epoch` begins does so, and has that part's name."""
