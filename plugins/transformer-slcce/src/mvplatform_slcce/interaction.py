"""The two Transformer layers in which view tokens and cluster tokens meet."""

from typing import NamedTuple

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from mvplatform import Fuser, Settings


class InteractionSettings(Settings):
    """The `interaction` settings of SLC_CE."""

    attention: bool = Field(
        True,
        description="Whether the Transformer blocks use attention. If not, each is replaced by an "
        "MLP on single tokens.",
    )
    heads: PositiveInt = Field(
        2, description="The number of attention heads. It must divide the model's `width`."
    )
    expansion: PositiveInt = Field(
        2,
        description="The width of a Transformer block's hidden layer, as a multiple of the token "
        "width.",
    )
    initial_gain: float = Field(
        0.1,
        gt=0,
        description="The factor on the initial weights of a block's output layers. A small value "
        "starts the block near the identity.",
    )


class Refined(NamedTuple):
    first_layer: Tensor
    """(B, s, h): z."""
    second_layer: Tensor
    """(B, s, h): h."""
    fused: Tensor
    """(B, h): f."""
    clusters: Tensor
    """(B, K, h): each sample's own version of the cluster tokens."""


class Interaction(nn.Module):
    """Zhang and Tang 2025, Eqs. 2-8, on s view tokens e and K cluster tokens c:

    z = T_fv(e)                         f = fuser(z)
    [f', c'] = T_fl([f, c])
    [_, h] = T_sv([W1 mean(c'), z])     [_, c''] = T_sl([W2 f', c'])
    """

    def __init__(self, settings: InteractionSettings, fuser: Fuser) -> None:
        super().__init__()
        views, width = len(fuser.shape.views), fuser.shape.width
        self.fuser = fuser
        self.view_codes = nn.Parameter(0.02 * torch.randn(views, width))
        self.first_views, self.first_labels, self.second_views, self.second_labels = (
            _block(settings, width) for _ in range(4)
        )
        self.to_views, self.to_labels = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, views: Tensor, clusters: Tensor) -> Refined:
        """(B, s, h) view tokens, none absent, and (K, h) cluster tokens."""
        first = self.first_views(views + self.view_codes)
        fused = self.fuser(first, first.new_ones(first.shape[:2]))
        shared, clusters = _led_by(fused, clusters.expand(len(views), -1, -1), self.first_labels)
        _, second = _led_by(self.to_views(clusters.mean(1)), first, self.second_views)
        _, clusters = _led_by(self.to_labels(shared), clusters, self.second_labels)
        return Refined(first, second, fused, clusters)


def _led_by(leader: Tensor, tokens: Tensor, block: nn.Module) -> tuple[Tensor, Tensor]:
    mixed = block(torch.cat([leader[:, None], tokens], 1))
    leader, tokens = mixed.split([1, tokens.shape[1]], 1)
    return leader.squeeze(1), tokens


class _Residual(nn.Sequential):
    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + super().forward(tokens)


def _block(settings: InteractionSettings, width: int) -> nn.Module:
    hidden = settings.expansion * width
    block: nn.Module
    if settings.attention:
        block = layer = nn.TransformerEncoderLayer(
            width, settings.heads, hidden, dropout=0.0, batch_first=True, norm_first=True
        )
        exits = [layer.self_attn.out_proj, layer.linear2]
    else:
        exits = [nn.Linear(hidden, width)]
        block = _Residual(nn.LayerNorm(width), nn.Linear(width, hidden), nn.ReLU(), *exits)
    for parameter in nn.ModuleList(exits).parameters():
        parameter.detach().mul_(settings.initial_gain)
    return block
