"""The model for labels, classes and numbers."""

from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from mvplatform import Context, Dataset, Labels, Shape, UserError
from mvplatform.data import some
from mvplatform_kernel.blend import Blend, pooling_weights, spread
from mvplatform_kernel.families.base import Problem
from mvplatform_kernel.families.forest import Forest
from mvplatform_kernel.families.kernel_sum import KernelSum
from mvplatform_kernel.families.lasso import Lasso
from mvplatform_kernel.families.neighbours import Neighbours
from mvplatform_kernel.families.sparse_linear import SparseLinear
from mvplatform_kernel.families.unlabelled import Unlabelled
from mvplatform_kernel.fusion import Fusion, constant_views, key, recalled
from mvplatform_kernel.geometry import TINY
from mvplatform_kernel.label_vote import LabelVote
from mvplatform_kernel.links import Calibration, ClassLink
from mvplatform_kernel.ranges import Range
from mvplatform_kernel.ridge import Ridge
from mvplatform_kernel.rows import compacted
from mvplatform_kernel.targets import Targets

FamilyName = Literal["kernel_sum", "lasso", "forest", "sparse_linear", "neighbours", "unlabelled"]
FAMILIES: dict[Any, Any] = dict(
    zip(
        get_args(FamilyName),
        (KernelSum, Lasso, Forest, SparseLinear, Neighbours, Unlabelled),
        strict=True,
    )
)
VIEWS = "view_kernels"
SECOND_STAGE = "second stage"
JUDGED_ROWS = 20_000
MIN_VIEW_ROWS = 5
MIN_SHARE = 0.02
MAX_SEPARATE_TARGETS = 8


class KernelLabels(Fusion):
    """Kernel ridge regression on each view, pooled with other regressions by held-out error.

        S = sum over families m of share_m * f_m(x)              (rows, outputs)

    The first family blends one kernel ridge regression for each view that a row has. The others
    work on all views at once: a sum of kernels, a lasso, a forest and, where the data calls for
    them, a linear model of sparse views, a vote of neighbours and a model of the unlabelled rows.
    Source: this project's own stacking (Wolpert 1992) of standard regressions.
    """

    name = "kernel_ridge"
    target_kinds = ("multilabel", "classes", "numbers")
    accepts_weights = True
    accepts_empty_views = True
    frequencies: Tensor
    """(outputs,): the mean of each label or standardised target."""
    shares: Tensor
    """Of the views' kernels, and then of each of `FAMILIES`."""
    scaling: Tensor
    """(2, outputs): from scores to numeric targets, a shift and a factor."""

    class Settings(Fusion.Settings):
        families: list[FamilyName] = Field(
            list(FAMILIES), description="The regressions to try beside the kernel of each view."
        )
        class_weight: Literal["balanced"] | None = Field(
            None,
            description="`balanced` predicts as if all classes were equally frequent, or each "
            "label applied to half of the rows.",
        )
        second_stage: bool = Field(
            True, description="Whether a second regression learns which labels go together."
        )
        completion_steps: int = Field(
            10, ge=0, description="The number of steps that correct for unknown labels."
        )
        exact_rows: PositiveInt = Field(
            8000, description="The largest number of rows for which a kernel is exact."
        )
        landmarks: int = Field(
            2000, ge=2, description="The number of random rows that approximate a larger kernel."
        )

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.kind_of_target = shape.rules.target_kind
        self.ranges: Any = nn.ModuleList(Range() for _ in shape.views)
        self.families: Any = nn.ModuleDict({k: x(len(shape.views)) for k, x in FAMILIES.items()})
        self.links: Any = nn.ModuleDict({name: ClassLink() for name in (VIEWS, *FAMILIES)})
        self.second, self.stages, self.vote = Ridge(), Blend(), LabelVote()
        self.calibration = Calibration()
        # A few numbers may have nothing in common, so each gets its own kernels and shares.
        apart = self.kind_of_target == "numbers" and 1 < shape.outputs <= MAX_SEPARATE_TARGETS
        self.each: Any = nn.ModuleList(
            KernelLabels(settings, replace(shape, outputs=1)) for _ in range(apart * shape.outputs)
        )

    def fit(self, train: Dataset, context: Context) -> None:
        assert train.labels
        if self.settings.class_weight and self.kind_of_target == "numbers":
            raise UserError(
                "model.class_weight is for classes and labels; the targets are numbers."
            )
        if self.each:
            return self._fit_each(train, train.labels, context)
        problem = self._problem(train, context)
        _, targets = problem.sample
        held_out = {VIEWS: self._fit_views(problem)[: problem.judged]}
        for name in dict.fromkeys(self.settings.families):
            if (scores := self.families[name].fit(problem)) is not None:
                held_out[name] = scores
        scores = self._pool(held_out, targets)
        if self.kind_of_target == "classes":
            self.calibration.fit_classes(self.frequencies + scores, self.frequencies, targets)
        elif self.kind_of_target == "multilabel":
            scores, votes = self._fit_second_stage(scores, targets, context)
            self.calibration.fit_labels(self.frequencies + scores, votes, self.frequencies, targets)
        else:
            self.shares *= _gain(scores, targets)
        return None

    def predict(self, data: Dataset) -> np.ndarray:
        if self.each:
            return np.hstack([model.predict(data) for model in self.each])
        scores = self._pooled(data := self._trusted(data))
        votes = torch.ones_like(scores)
        if SECOND_STAGE in self.chosen:
            first, scores = scores, self._with_second_stage(scores)
            if hasattr(self.vote, "voters"):
                votes = self.vote(first + scores, self.frequencies)
        # A row with no view left gets the prior.
        informed = self.floats(np.asarray(data.present.any(1, keepdims=True)))
        if self.kind_of_target == "numbers":
            shift, factor = self.scaling
            return (shift + factor * (self.frequencies + informed * scores)).cpu().numpy()
        rates, exclusive = self.frequencies.clamp(1e-6, 1 - 1e-6), self.kind_of_target == "classes"
        prior = rates.log() if exclusive else rates.logit()
        p = self.frequencies + scores
        logits = prior.lerp(
            self.calibration(p, p if exclusive else votes, self.frequencies), informed
        )
        if self.settings.class_weight:
            logits -= prior * (rates == self.frequencies)
        return (logits.softmax(1) if exclusive else logits.sigmoid()).cpu().numpy()

    def embed(self, data: Dataset) -> np.ndarray:
        """The pooled scores, then the leading principal components of the sum of kernels."""
        if self.each:
            return np.hstack([model.embed(data) for model in self.each])
        parts, joint = [self._pooled(data := self._trusted(data))], self.families["kernel_sum"]
        parts += [joint.components(data, self._kernels)] if hasattr(joint, "axes") else []
        return torch.cat(parts, 1).cpu().numpy()

    def notes(self) -> list[str]:
        return list(dict.fromkeys(x for model in (self, *self.each) for x in model.remarks))

    @property
    def _kernels(self) -> list[Any]:
        return [ridge.kernel for ridge in self.ridges]

    def _fit_each(self, train: Dataset, labels: Labels, context: Context) -> None:
        for number, (name, model) in enumerate(zip(labels.names, self.each, strict=True)):
            one = Labels(
                labels.kind, (name,), labels.values[:, [number]], labels.known[:, [number]]
            )
            if not one.known.any():
                raise UserError(f"No training row has a value of the target {name!r}.")
            chosen = context.chosen and context.chosen[f"target {name}"]
            model.fit(replace(train, labels=one), replace(context, chosen=chosen))
            self.chosen[f"target {name}"] = model.chosen

    def _problem(self, train: Dataset, context: Context) -> Problem:
        assert train.labels
        counted = train.labels.labelled & (True if train.weights is None else train.weights > 0)
        if not counted.any():
            raise UserError("Every labelled training row has a sample weight of zero.")
        counts = train.present[counted].sum(0)
        used = counts >= min(MIN_VIEW_ROWS, counts.max())
        for view, count in zip(train.views, counts, strict=True):
            if count < min(MIN_VIEW_ROWS, counts.max()):
                self.remarks.append(
                    f"{view.name}: not used, as {count} labelled training rows have it"
                )
        spare = train.take(np.flatnonzero(~train.labels.labelled))
        spare = spare.join(context.unlabelled) if context.unlabelled else spare
        if not used.all():
            train, spare = (rows.keep_views(rows.present & used) for rows in (train, spare))
        data = compacted(train.take(context.rng("order").permutation(np.flatnonzero(counted))))
        self.remarks += [*constant_views(data), *_lone_classes(data)]
        for one, view in zip(self.ranges, data.views, strict=True):
            one.fit(view, self.device)
        judged = min(len(data), max(JUDGED_ROWS, self.settings.exact_rows))
        return Problem(
            data, self._targets(data), judged, self._kernels, spare, self.settings, context
        )

    def _targets(self, data: Dataset) -> Targets:
        assert data.labels
        values = data.labels.values
        if self.kind_of_target == "numbers":
            usual = np.zeros(values.shape[1]), np.ones(values.shape[1])
            shift, factor = scaling = np.stack(self.shape.rules.scaling(data.labels) or usual)
            self.keep(scaling=torch.tensor(scaling, device=self.device))
            values = (values - shift) / factor * data.labels.known
        given = np.ones(len(data)) if data.weights is None else data.weights
        labels, known, weights = map(self.floats, (values, data.labels.known, given / given.mean()))
        self.keep(frequencies=weights @ labels / (weights @ known).clamp(min=TINY))
        # The floor keeps a label that is hardly ever known from drowning the others.
        share = known.mean(0).clamp(min=known.mean() / 2)
        return Targets(
            (labels - self.frequencies) * known / share, known, share, weights, data.groups
        )

    def _fit_views(self, problem: Problem) -> Tensor:
        held_out, context = {}, problem.context
        for number, (ridge, view) in enumerate(zip(self.ridges, problem.data.views, strict=True)):
            if len(view.rows):
                targets = problem.targets.take(view.rows)
                held_out[number] = self._regress(ridge, key(view), view.values, targets, context)
        return self.blend.fit(*spread(problem.data, held_out), problem.targets)

    def _regress(
        self, ridge: Ridge, name: str, values: Any, targets: Targets, context: Context
    ) -> Tensor:
        """Choose and fit one ridge, and give its leave-one-out scores."""
        settings = self.settings
        if context.chosen and name in context.chosen:
            choice = recalled(context.chosen[name])
        else:
            # A lucky choice would win the kernels too large a share, if others compete for it.
            doubt = 1 if settings.families else 0
            choice, _ = settings.search.best(values, targets, context.rng("search"), doubt)
        self.chosen[name] = choice._asdict()
        return ridge.fit(values, choice, targets, settings)

    def _pool(self, held_out: dict[str, Tensor], targets: Targets) -> Tensor:
        """Weigh the families, forget those that count for nothing, and give the pooled scores."""
        if self.kind_of_target == "classes":
            for name, scores in held_out.items():
                held_out[name] = (
                    self.links[name].fit(scores, self.frequencies, targets) - self.frequencies
                )
        stacked = torch.stack(list(held_out.values()))
        weights = pooling_weights(stacked, targets)
        weights = nn.functional.normalize(weights * (weights >= MIN_SHARE), p=1, dim=0)
        shares = dict(zip(held_out, weights.tolist(), strict=True))
        self.keep(shares=weights.new_tensor([shares.get(name, 0) for name in self.links]))
        self.chosen["families"] = {name: round(x, 2) for name, x in shares.items() if x}
        for name in FAMILIES.keys() - self.chosen["families"].keys() - {"kernel_sum"}:
            self.families[name] = FAMILIES[name](len(self.ridges))
        return torch.tensordot(weights, stacked, 1)

    def _pooled(self, data: Dataset) -> Tensor:
        total = self.frequencies.new_zeros(len(data), len(self.frequencies))
        for (name, link), share in zip(self.links.items(), self.shares.tolist(), strict=False):
            if share:
                scores = (
                    self.blend.of(self.ridges, data)
                    if name == VIEWS
                    else self.families[name](data, self._kernels)
                )
                total += share * (
                    link(scores) - self.frequencies if hasattr(link, "bias") else scores
                )
        return total

    def _trusted(self, data: Dataset) -> Dataset:
        """Without the views that were not fitted, and those in which a row is far out."""
        views = (
            one(view) if ridge.is_fitted else view.keep(np.arange(0))
            for one, ridge, view in zip(self.ranges, self.ridges, data.views, strict=True)
        )
        return replace(data, views=tuple(views))

    def _fit_second_stage(
        self, scores: Tensor, targets: Targets, context: Context
    ) -> tuple[Tensor, Tensor]:
        """Learn from the held-out scores which labels go together. Give new scores, and votes."""
        if not (SECOND_STAGE in context.chosen if context.chosen else self.settings.second_stage):
            return scores, torch.ones_like(scores)
        second = self._regress(self.second, SECOND_STAGE, scores, targets, context)
        both = self.stages.fit(*_side_by_side(scores, second), targets)
        if context.validation and self._second_stage_harms(context.validation):
            del self.chosen[SECOND_STAGE]
            self.second = Ridge()
            return scores, torch.ones_like(scores)
        return both, self.vote.fit(scores + both, self.frequencies, targets)

    def _with_second_stage(self, scores: Tensor) -> Tensor:
        return self.stages(*_side_by_side(scores, self.second(scores)))

    def _second_stage_harms(self, rows: Dataset) -> bool:
        """In few dimensions, a row's leave-one-out score betrays its label by how it differs from
        its neighbours'. Only fresh rows can tell whether the stage learned that.
        """
        assert rows.labels
        labels, known = self.floats(rows.labels.values), self.floats(rows.labels.known)
        first = self._pooled(self._trusted(rows))
        before, after = (
            ((self.frequencies + scores - labels) * known).square().sum()
            for scores in (first, self._with_second_stage(first))
        )
        return bool(after > before)


def _lone_classes(data: Dataset) -> list[str]:
    assert data.labels
    if data.labels.kind != "classes":
        return []
    lone = [data.labels.names[at] for at in np.flatnonzero(data.labels.values.sum(0) == 1)]
    return [f"One training row is too few to learn a class from: {some(lone)}"] if lone else []


def _side_by_side(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    return torch.stack([first, second], 1), first.new_ones(len(first), 2)


def _gain(scores: Tensor, targets: Targets) -> Tensor:
    """The factor that undoes the shrinkage of averaged regressions. Few rows leave it near 1."""
    weighted, prior = scores * targets.weights[:, None], 10 * scores.shape[1]
    return (
        ((weighted * targets.values).sum() + prior) / ((weighted * scores).sum() + prior)
    ).clamp(min=0.1)
