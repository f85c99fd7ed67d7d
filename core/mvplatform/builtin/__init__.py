"""The plugin that ships with the framework. Like any other, it uses only the public API."""

from collections.abc import Iterable

from mvplatform import hookimpl


@hookimpl
def register_views() -> Iterable[type]:
    from mvplatform.builtin.datasets.file import File
    from mvplatform.builtin.datasets.sources import SOURCES

    return File, *SOURCES


@hookimpl
def register_readers() -> Iterable[type]:
    from mvplatform.builtin.readers import Lear, Matlab, Npz, Tables

    return Lear, Matlab, Npz, Tables


@hookimpl
def register_tasks() -> Iterable[type]:
    from mvplatform.builtin.tasks.classification import Classification
    from mvplatform.builtin.tasks.clustering import Clustering
    from mvplatform.builtin.tasks.multilabel import Multilabel
    from mvplatform.builtin.tasks.regression import Regression

    return Classification, Clustering, Multilabel, Regression


@hookimpl
def register_splitters() -> Iterable[type]:
    from mvplatform.builtin.splitters.fold_file import FoldFile
    from mvplatform.builtin.splitters.random import Auto, Holdout, KFold

    return FoldFile, Auto, Holdout, KFold


@hookimpl
def register_corruptors() -> Iterable[type]:
    from mvplatform.builtin.corruptors import LabelNoise, MissingLabels, MissingViews
    from mvplatform.builtin.value_corruptors import MissingByValue, ViewNoise

    return LabelNoise, MissingLabels, MissingViews, MissingByValue, ViewNoise


@hookimpl
def register_transforms() -> Iterable[type]:
    from mvplatform.builtin.transforms.blanks import Impute, OneHot
    from mvplatform.builtin.transforms.categories import ManyCategories
    from mvplatform.builtin.transforms.dates import Dates
    from mvplatform.builtin.transforms.pca import Pca
    from mvplatform.builtin.transforms.scaling import Hellinger, MinMax, Normalize, Standardize
    from mvplatform.builtin.transforms.tfidf import Tfidf

    for_tables = (Dates, Tfidf, ManyCategories, OneHot, Impute)
    return *for_tables, Pca, Hellinger, MinMax, Normalize, Standardize


@hookimpl
def register_graph_builders() -> Iterable[type]:
    from mvplatform.builtin.graphs import KnnGraph

    return [KnnGraph]


@hookimpl
def register_fusers() -> Iterable[type]:
    from mvplatform.builtin.fusers import MaskedMean

    return [MaskedMean]


@hookimpl
def register_models() -> Iterable[type]:
    from mvplatform.builtin.models.auto import Auto
    from mvplatform.builtin.models.ensemble import Ensemble
    from mvplatform.builtin.models.external import External
    from mvplatform.builtin.models.network import Network
    from mvplatform.builtin.models.prior import Prior

    return Auto, Ensemble, External, Network, Prior


@hookimpl
def register_losses() -> Iterable[type]:
    from mvplatform.builtin.losses import (
        CrossEntropy,
        MaskedBce,
        Reconstruction,
        SquaredError,
        TaskLoss,
    )

    return CrossEntropy, MaskedBce, Reconstruction, SquaredError, TaskLoss


@hookimpl
def register_metrics() -> Iterable[type]:
    from mvplatform.builtin.metrics import numeric, partition, probability, ranking

    return ranking.METRICS + partition.METRICS + probability.METRICS + numeric.METRICS
