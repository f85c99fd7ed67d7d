"""Text through a sentence encoder."""

from collections.abc import Sequence
from typing import Any

import torch
from pydantic import Field

from mvplatform import Fitted, TextTransform, View
from mvplatform_pretrained.encoder import Encoder

_MAX_CHARACTERS = 100_000
"""Far more than a model reads. The rest would only be tokenised and thrown away."""


class TextEncoder(TextTransform, Encoder):
    """Turns free text into a view of unit vectors, with a pretrained sentence encoder.

    A model of sentence-transformers pools its tokens in its own way. Any other Hugging Face text
    model gives their mean. A text is cut at the length that the model reads.
    """

    name = "text_encoder"
    chunk = 256

    class Settings(TextTransform.Settings, Encoder.Settings):
        model: str = Field(
            "sentence-transformers/all-MiniLM-L6-v2",
            min_length=1,
            description="A model's name on the Hugging Face Hub, or its folder.",
        )

    def learn(self, view: View) -> Fitted:
        return self.pinned("text")

    def encode(self, view: View, fitted: Fitted) -> View:
        return self.encoded(view, self.joined(view), fitted)

    @staticmethod
    def load(model: str, device: torch.device, options: dict[str, Any]) -> Any:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(model, device="cpu", **options).float().to(device)

    def compute(self, network: Any, cells: Sequence[Any], positions: Sequence[int]) -> torch.Tensor:
        texts = [cells[at][:_MAX_CHARACTERS] for at in positions]
        return network.encode(texts, batch_size=16, convert_to_tensor=True, show_progress_bar=False)
