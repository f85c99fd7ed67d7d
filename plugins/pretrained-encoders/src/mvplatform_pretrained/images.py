"""Images through a vision model."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field

from mvplatform import Fitted, UserError, View, has_bfloat16
from mvplatform.data import some
from mvplatform_pretrained.encoder import Encoder


class Network(NamedTuple):
    processor: Any
    model: Any
    has_pooler: bool
    """False if the checkpoint lacks its pooling layer, whose weights would then be random."""


class ImageEncoder(Encoder):
    """Turns a view of images into unit vectors, with a pretrained vision model.

    A vector is the model's pooled output, such as DINOv2's class token (Oquab et al. 2023), or the
    image features of a model of images and text, such as CLIP.
    """

    name = "image_encoder"
    view_kinds = ("images",)
    chunk = 32

    class Settings(Encoder.Settings):
        model: str = Field(
            "facebook/dinov2-small",
            min_length=1,
            description="A model's name on the Hugging Face Hub, or its folder.",
        )
        precision: Literal["auto", "float32", "bfloat16"] = Field(
            "auto",
            description="The number format in which the model runs. `auto` chooses bfloat16 if the "
            "hardware supports it, and float32 otherwise.",
        )

    @property
    def precision(self) -> str:
        usual = "bfloat16" if has_bfloat16(self.device) else "float32"
        return usual if self.settings.precision == "auto" else self.settings.precision

    def fit(self, view: View) -> Fitted:
        if view.features != 1:
            raise UserError(f"View {view.name!r} has several images a row. Give each its own view.")
        fitted = self.pinned(view.values[0, 0])
        return fitted | {"note": f"encoded images with {fitted['model']} at {fitted['revision']}"}

    def apply(self, view: View, fitted: Fitted) -> View:
        return self.encoded(view, view.cells(0).tolist(), fitted)

    @staticmethod
    def load(model: str, device: torch.device, options: dict[str, Any]) -> Network:
        from transformers import AutoImageProcessor, AutoModel

        processor = AutoImageProcessor.from_pretrained(model, **options)
        network, report = AutoModel.from_pretrained(
            model, dtype=torch.float32, output_loading_info=True, **options
        )
        absent = sorted(key for key in report["missing_keys"] if "mask_token" not in key)
        if random := [key for key in absent if not key.startswith("pooler.")]:
            raise ValueError(f"It has no weights for {some(random)}.")
        return Network(processor, network.to(device).eval(), has_pooler=not absent)

    def compute(self, network: Any, cells: Sequence[Any], positions: Sequence[int]) -> torch.Tensor:
        from mvplatform_pretrained.pixels import read_image

        size, vectors = 4 if self.device.type == "cpu" else self.chunk, []
        for start in range(0, len(positions), size):
            images = (read_image(cells[at], at) for at in positions[start : start + size])
            inputs = [network.processor(image, return_tensors="pt") for image in images]
            # Some processors keep each image's own shape, and such images cannot share a batch.
            if len({x["pixel_values"].shape for x in inputs}) > 1:
                vectors += [self._pooled(network, [x]) for x in inputs]
            else:
                # Rounding may depend on the size of a batch, so the last one is filled up.
                filled = inputs + inputs[:1] * (size - len(inputs))
                vectors.append(self._pooled(network, filled)[: len(inputs)])
        return torch.cat(vectors)

    def _pooled(self, network: Network, inputs: list[Any]) -> torch.Tensor:
        batch = {key: torch.cat([x[key] for x in inputs]).to(self.device) for key in inputs[0]}
        forward = getattr(network.model, "get_image_features", network.model)
        with torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16"):
            output = forward(**batch)
        if network.has_pooler and output.get("pooler_output") is not None:
            return output.pooler_output.flatten(1)
        states = output.last_hidden_state
        return states.mean((2, 3)) if states.ndim == 4 else states.mean(1)
