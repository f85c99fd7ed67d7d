"""The DICNet model."""

from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt
from torch import nn

from mvplatform import (
    Batch,
    Fuser,
    GradientModel,
    Loss,
    Outputs,
    Shape,
    Spec,
    Training,
    UserError,
    default,
)
from mvplatform.nn import BatchNorm, Dropout, LabelHead, PerView, mlp

MAX_ENCODER_WEIGHTS = 500_000_000


class DICNet(GradientModel):
    """Classifies the fused codes of one autoencoder for each view (DICNet, Liu et al. 2023).

    With d features in a view, w = round(0.8 d), n labels and ReLU between layers:

        z_v    = BatchNorm(encoder_v(x_v))      d -> w -> w -> 1500 -> n
        xhat_v = decoder_v(z_v)                 n -> n -> 1500 -> w -> w -> d
        logits = Linear(ReLU(fuser(z_1, ..., z_s)))

    Only observed rows are encoded. Decoders exist only if a loss reads `reconstructions`, and run
    only in training. `view_embeddings` is (B, s, n); `embedding` and `logits` are (B, n).

    Source: Liu et al., DICNet, AAAI 2023. The defaults are the authors' supervised settings.
    """

    name = "dicnet"
    tasks = ("multilabel",)
    provides = ("view_embeddings", "embedding", "logits", "reconstructions")

    class Settings(GradientModel.Settings):
        relative_widths: list[Annotated[float, Field(gt=0)]] = Field(
            [0.8, 0.8],
            description="The widths of an encoder's first layers, as shares of its view's number "
            "of features.",
        )
        widths: list[PositiveInt] = Field(
            [1500],
            description="The widths of the encoder's hidden layers that follow those of "
            "`relative_widths`.",
        )
        code_width: PositiveInt | None = Field(
            None,
            description="The width of each view's code. By default it is the number of labels.",
        )
        dropout: float = Field(
            0.0, ge=0, lt=1, description="The dropout rate in the encoders and before the head."
        )
        input_dropout: float = Field(
            0.0, ge=0, lt=1, description="The dropout rate on the input features."
        )
        init: Literal["default", "xavier"] = Field(
            "default",
            description="How weights are initialised: torch's `default`, or `xavier` for Xavier "
            "uniform.",
        )
        prior_bias: bool = Field(
            False,
            description="Whether the head's bias starts at each label's log-odds in the training "
            "rows.",
        )
        fuser: Spec[Fuser] = default(
            "masked_mean", "The fuser that merges the codes of a row's views."
        )
        losses: list[Spec[Loss]] = default(
            [
                {"use": "masked_bce"},
                {"use": "view_contrastive", "weight": 0.001},
                {"use": "reconstruction", "weight": 0.1, "rows": "batch"},
            ],
            "The terms of the objective.",
        )
        train: Training = default(
            {"epochs": 300, "batch_size": 128, "optimizer": "sgd", "lr": 0.1, "patience": None},
            "The optimiser and its schedule.",
        )

    def __init__(self, settings: Any, shape: Shape) -> None:
        code = settings.code_width or shape.outputs
        super().__init__(settings, replace(shape, width=code))
        stacks = [[*self._widths(features), code] for features in shape.views]
        _refuse_oversized(stacks)
        dropouts = {"dropout": settings.dropout, "input_dropout": settings.input_dropout}
        self.encoders = PerView(mlp(stack, **dropouts).append(BatchNorm(code)) for stack in stacks)
        self.fuser = settings.fuser.build(self.shape)
        linear = LabelHead(code, shape) if settings.prior_bias else nn.Linear(code, shape.outputs)
        self.head = nn.Sequential(nn.ReLU(), Dropout(settings.dropout), linear)
        decoded = stacks if "reconstructions" in self.needed else []
        self.decoders = PerView(mlp([code, *reversed(stack)]) for stack in decoded)
        if settings.init == "xavier":
            for layers in (self.encoders, self.decoders, self.head):
                layers.apply(_xavier)

    def forward(self, batch: Batch) -> Outputs:
        codes = self.encoders(batch.views)
        per_view = batch.spread(codes)
        fused = self.fuser(per_view, batch.present)
        outputs = {"view_embeddings": per_view, "embedding": fused, "logits": self.head(fused)}
        if self.decoders and self.training:
            return outputs | {"reconstructions": self.decoders(codes)}
        return outputs

    def _widths(self, features: int) -> list[int]:
        relative = (max(1, round(share * features)) for share in self.settings.relative_widths)
        return [features, *relative, *self.settings.widths]


def _xavier(layer: nn.Module) -> None:
    if isinstance(layer, nn.Linear):
        nn.init.xavier_uniform_(layer.weight)


def _refuse_oversized(stacks: list[list[int]]) -> None:
    weights = sum(before * after for stack in stacks for before, after in pairwise(stack))
    if weights > MAX_ENCODER_WEIGHTS:
        raise UserError(
            f"dicnet's encoders would have {weights:,} weights, for views of up to "
            f"{max(stack[0] for stack in stacks):,} features; the limit is "
            f"{MAX_ENCODER_WEIGHTS:,}. Add the transform `pca`, or lower model.relative_widths "
            "and model.widths."
        )
