"""The three losses."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import functional

from mvplatform import Batch, Fitting, Hypergraph, Loss, Outputs
from mvplatform_dmhnf import vectors
from mvplatform_dmhnf.evidence import leave_one_out_scores
from mvplatform_dmhnf.filters import Filter, estimate
from mvplatform_dmhnf.label_graphs import LabelGraph, label_hypergraph, semantic_hypergraph


class FilteredBce(Loss):
    """Cross-entropy through the noise filters, and against the labels that they cleaned.

        L = (1 - cleaning) mean_g BCE(phi_g(p), Y) + cleaning mean_g BCE(p, Ycleaned_g)

    p = sigmoid(logits) is (B, n), and g runs over the label hypergraphs. The filters come from the
    features and labels of the training rows alone, so it suits any model and any batch size.
    """

    name = "filtered_bce"
    tasks = ("multilabel",)
    needs = ("logits",)
    provides = ("dmhnf.walks", "dmhnf.filters")

    class Settings(Loss.Settings):
        filters: Literal["separate", "shared", "none"] = Field(
            "separate", description="One for each label hypergraph, one for both, or plain BCE."
        )
        hypergraphs: Literal["both", "labels", "semantic"] = Field(
            "both", description="The label hypergraphs to use."
        )
        cleaning: float = Field(0.8, ge=0, le=1, description="The share of the cleaned targets.")
        unknown_weight: float = Field(
            1.0, ge=0, description="An unknown entry's weight among those."
        )
        kappa: float = Field(0.02, ge=0, le=1, description="The scale of T's off-diagonal part.")
        k: PositiveInt = Field(10, description="Neighbours in a semantic hyperedge.")
        vectors_file: str | None = Field(
            None, description="Word vectors, as GloVe or word2vec text."
        )
        text_encoder: str | None = Field(
            None, description="A Hugging Face text encoder or its folder."
        )
        x_support: bool = True

    @classmethod
    def conflicts(cls, settings: Settings) -> list[str]:
        both = settings.vectors_file and settings.text_encoder
        return ["Give vectors_file or text_encoder, not both."] if both else []

    def prepare(self, fitting: Fitting) -> None:
        settings, labels, known = self.settings, fitting.data.labels, fitting.data.known
        assert labels is not None and known is not None
        graphs = label_graphs(settings, fitting)
        self.walks = [graph.walk for graph in graphs.values()]
        self.filters: dict[str, Filter] = {}
        self.targets, self.weights = labels, known
        if settings.filters == "none":
            return
        groups = (
            {name: [graph] for name, graph in graphs.items()}
            if settings.filters == "separate"
            else {"shared": list(graphs.values())}
        )
        scores = leave_one_out_scores(fitting.data)
        found = {
            name: estimate(
                scores, group, labels, known, settings.kappa, {"support": settings.x_support}
            )
            for name, group in groups.items()
        }
        self.filters = {name: each.filter for name, each in found.items()}
        self.targets = torch.stack([each.cleaned for each in found.values()]).mean(0)
        # A row with no known label is a validation or test row, or tells nothing.
        self.weights = torch.where(
            known > 0, 1, settings.unknown_weight * known.amax(1, keepdim=True)
        )
        fitting.prevalence = ((self.targets * self.weights).sum(0) + 0.1) / (
            self.weights.sum(0) + 0.2
        )

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        assert batch.labels is not None and batch.known is not None
        self.publish("dmhnf.walks", self.walks)
        self.publish("dmhnf.filters", list(self.filters.values()))
        logits, share = outputs["logits"], self.settings.cleaning if self.filters else 1.0
        targets, weights = (x.index_select(0, batch.rows) for x in (self.targets, self.weights))
        direct = functional.binary_cross_entropy_with_logits(
            logits, targets, weights, reduction="sum"
        )
        total = share * direct / weights.sum().clamp_min(1)
        if share < 1:
            p, each = (
                logits.sigmoid(),
                (1 - share) / len(self.filters) / batch.known.sum().clamp_min(1),
            )
            for phi in self.filters.values():
                likelihood = (phi(p) + (batch.labels - 1)).abs()
                total = total - each * (likelihood.log() * batch.known).sum()
        return total

    def diagnostics(self) -> dict[str, Tensor]:
        found = {}
        for name, phi in getattr(self, "filters", {}).items():
            found[f"noise_matrix_{name}"] = phi.matrix
            found[f"noise_rates_{name}"] = torch.stack(
                [phi.background, (1 - phi.background) * (1 - phi.kept)]
            )
        return found


def label_graphs(settings: Any, fitting: Fitting) -> dict[str, LabelGraph]:
    labels, known = fitting.data.labels, fitting.data.known
    assert labels is not None and known is not None and fitting.dataset.labels
    graphs = {}
    if settings.hypergraphs != "semantic":
        graphs["labels"] = label_hypergraph(labels, known)
    if settings.hypergraphs != "labels":
        embed = _embedding(settings, fitting.dataset.labels.names, labels.device)
        ties = fitting.context.rng("label_ties")
        graphs["semantic"] = semantic_hypergraph(labels, embed, settings.k, ties)
    return graphs


def _embedding(
    settings: Any, names: tuple[str, ...], device: torch.device
) -> Callable[[Tensor], Tensor]:
    if settings.vectors_file:
        fixed = vectors.from_file(settings.vectors_file, names)
    elif settings.text_encoder:
        fixed = vectors.from_encoder(settings.text_encoder, names)
    else:
        return vectors.from_cooccurrence
    return lambda labels: fixed.to(device)


class StructureDiscrepancy(Loss):
    """Makes the fused features smooth on the label hypergraphs.

        L = mean over g, and over rows i with a known positive, of |z_i - (P_g z)_i|^2

    z is the (B, h) embedding at unit length, and P_g the walk on label hypergraph g. It uses the
    hypergraphs of an earlier `filtered_bce`, and otherwise builds the default ones.
    """

    name = "structure_discrepancy"
    tasks = ("multilabel",)
    needs = ("embedding",)
    full_batch = True

    def prepare(self, fitting: Fitting) -> None:
        self._default = partial(label_graphs, FilteredBce.Settings(), fitting)

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        assert batch.labels is not None
        walks: list[Hypergraph] = outputs.get("dmhnf.walks") or self._own_walks
        z, labelled = functional.normalize(outputs["embedding"]), batch.labels.amax(1)
        gaps = torch.stack([(z - walk.propagate(z)).square().sum(1) for walk in walks])
        return gaps.mean(0) @ labelled / labelled.sum().clamp_min(1)

    @cached_property
    def _own_walks(self) -> list[Hypergraph]:
        return [graph.walk for graph in self._default().values()]

    def finish(self, fitting: Fitting) -> None:
        del self._default


class FilterAgreement(Loss):
    """Makes the two filtered branches agree.

        Q_g = phi_g(P_g p),      L = mean of KL( Bernoulli(Q_l) || Bernoulli(Q_c) )

    The mean is over all labels of the rows with a known positive. With one hypergraph it is 0.
    """

    name = "filter_agreement"
    tasks = ("multilabel",)
    needs = ("logits", "dmhnf.walks", "dmhnf.filters")
    full_batch = True

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        assert batch.labels is not None
        walks, filters = outputs["dmhnf.walks"], outputs["dmhnf.filters"]
        if len(walks) < 2:
            return batch.labels.new_zeros(())
        p = outputs["logits"].sigmoid()
        first, second = (walk.propagate(p) for walk in walks)
        if filters:
            first, second = filters[0](first), filters[-1](second)
        else:
            first, second = first.clamp(1e-6, 1 - 1e-6), second.clamp(1e-6, 1 - 1e-6)
        absent = 1 - first
        divergence = first * (first / second).log() + absent * (absent / (1 - second)).log()
        labelled = batch.labels.amax(1)
        return divergence.mean(1) @ labelled / labelled.sum().clamp_min(1)
