"""The three losses."""

from functools import cached_property, partial
from typing import Any, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import functional

from mvplatform import Batch, Fitting, Hypergraph, Loss, Outputs, Targets
from mvplatform_dmhnf import vectors
from mvplatform_dmhnf.blocks import summed_in_blocks
from mvplatform_dmhnf.evidence import leave_one_out_scores
from mvplatform_dmhnf.filters import Filter, estimate
from mvplatform_dmhnf.label_graphs import LabelGraph, label_hypergraph, semantic_hypergraph


class FilteredBce(Loss):
    """Binary cross-entropy for noisy labels, which estimates the noise and corrects for it.

        L = (1 - cleaning) mean_g BCE(phi_g(p), Y) + cleaning mean_g BCE(p, Ycleaned_g)

    p = sigmoid(logits) is (B, n), and g runs over the label hypergraphs. The filters come from the
    features and labels of the training rows alone, so it suits any model and any batch size.
    """

    name = "filtered_bce"
    tasks = ("multilabel",)
    needs = ("logits",)
    provides = global_outputs = ("dmhnf.walks", "dmhnf.filters")

    class Settings(Loss.Settings):
        filters: Literal["separate", "shared", "none"] = Field(
            "separate",
            description="`separate` estimates a noise filter for each label hypergraph, and "
            "`shared` one for both. `none` gives plain binary cross-entropy.",
        )
        hypergraphs: Literal["both", "labels", "semantic"] = Field(
            "both",
            description="The label hypergraphs to use: `labels` links rows that share a label, "
            "`semantic` links rows whose labels have similar meanings, and `both` uses the two.",
        )
        cleaning: float = Field(
            0.8,
            ge=0,
            le=1,
            description="The share of the loss that is computed against the cleaned labels. The "
            "rest compares the filtered predictions with the given labels.",
        )
        unknown_weight: float = Field(
            1.0,
            ge=0,
            description="The weight of an unknown label's estimate among the cleaned labels. A "
            "known label has weight 1.",
        )
        kappa: float = Field(
            0.02,
            ge=0,
            le=1,
            description="How strongly a noise filter models one label being mistaken for another. "
            "It scales the transition matrix off its diagonal.",
        )
        k: PositiveInt = Field(
            10, description="The number of neighbours in each hyperedge of the semantic hypergraph."
        )
        vectors_file: str | None = Field(
            None,
            description="A GloVe or word2vec text file with vectors for the labels' names. By "
            "default, vectors come from how the labels co-occur.",
        )
        text_encoder: str | None = Field(
            None,
            description="The name or folder of a Hugging Face text encoder that turns the labels' "
            "names into vectors.",
        )

    @classmethod
    def conflicts(cls, settings: Settings) -> list[str]:
        both = settings.vectors_file and settings.text_encoder
        return ["Give vectors_file or text_encoder, not both."] if both else []

    def prepare(self, fitting: Fitting) -> None:
        settings, given = self.settings, fitting.targets
        assert given
        graphs = label_graphs(settings, fitting)
        self.walks = [graph.walk for graph in graphs.values()]
        self.filters: dict[str, Filter] = {}
        if settings.filters != "none":
            separate = {name: [graph] for name, graph in graphs.items()}
            groups = separate if settings.filters == "separate" else {"shared": [*graphs.values()]}
            scores, cleaned = leave_one_out_scores(fitting.data), []
            for name, group in groups.items():
                phi, values = estimate(scores, group, given, settings.kappa)
                self.filters[name] = phi._replace(confusion=phi.confusion.to(fitting.product_type))
                cleaned.append(values)
            # A row with no known label is a validation or test row, or tells nothing.
            unknown = settings.unknown_weight * given.weights.amax(1, keepdim=True)
            given = Targets(
                torch.stack(cleaned).mean(0), torch.where(given.weights > 0, 1, unknown)
            )
        self.values, self.weights = fitting.targets = given

    def forward(self, outputs: Outputs, batch: Batch) -> Tensor:
        assert batch.labels is not None and batch.known is not None
        self.publish("dmhnf.walks", self.walks)
        self.publish("dmhnf.filters", list(self.filters.values()))
        logits, share = outputs["logits"], self.settings.cleaning if self.filters else 1.0
        rows = slice(None) if len(batch) == len(self.values) else batch.rows
        values, weights = self.values[rows], self.weights[rows]
        direct = functional.binary_cross_entropy_with_logits(
            logits, values, weights, reduction="sum"
        )
        total = share * direct / weights.sum().clamp_min(1)
        if share < 1:
            filtered = summed_in_blocks(
                self._through_filters, [logits], [batch.labels, batch.known]
            )
            total = total + (1 - share) * filtered / batch.known.sum().clamp_min(1)
        return total

    def _through_filters(self, logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
        p, negative = logits.sigmoid(), 1 - labels
        likelihoods = ((phi(p) - negative).abs() for phi in self.filters.values())
        return -torch.stack([(q.log() * known).sum() for q in likelihoods]).mean()

    def diagnostics(self) -> dict[str, Tensor]:
        found = {}
        for name, phi in getattr(self, "filters", {}).items():
            found[f"noise_matrix_{name}"] = phi.matrix
            found[f"false_positive_rate_{name}"] = phi.background
            found[f"false_negative_rate_{name}"] = (1 - phi.background) * (1 - phi.kept)
        return found


def label_graphs(settings: Any, fitting: Fitting) -> dict[str, LabelGraph]:
    labels, known = fitting.data.labels, fitting.data.known
    assert labels is not None and known is not None and fitting.dataset.labels
    graphs = {}
    if settings.hypergraphs != "semantic":
        graphs["labels"] = label_hypergraph(labels, known)
    if settings.hypergraphs != "labels":
        embed = vectors.embedder(
            settings.vectors_file, settings.text_encoder, fitting.dataset.labels.names
        )
        graphs["semantic"] = semantic_hypergraph(
            labels, embed, settings.k, fitting.context.rng("label_ties")
        )
    return graphs


class StructureDiscrepancy(Loss):
    """Makes the fused features smooth on the label hypergraphs.

        L = mean over g, and over rows i with a known positive, of |z_i - (P_g z)_i|^2

    z is the (B, h) embedding at unit length, and P_g the walk on label hypergraph g. It uses the
    hypergraphs of an earlier `filtered_bce`, and otherwise builds the default ones.
    """

    name = "structure_discrepancy"
    tasks = ("multilabel",)
    needs = ("embedding",)
    optional_needs = ("dmhnf.walks",)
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
    """Makes the predictions agree after each passes through a label hypergraph and its filter.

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
        phis = filters or [lambda p: p.clamp(1e-6, 1 - 1e-6)]

        def divergence(first: Tensor, second: Tensor, labelled: Tensor) -> Tensor:
            a, b = phis[0](first), phis[-1](second)
            return (a * (a / b).log() + (1 - a) * ((1 - a) / (1 - b)).log()).mean(1) @ labelled

        p, labelled = outputs["logits"].sigmoid(), batch.labels.amax(1)
        total = summed_in_blocks(divergence, [walk.propagate(p) for walk in walks], [labelled])
        return total / labelled.sum().clamp_min(1)
