"""Components that several methods share, registered through the same hooks as any plugin's."""

from collections.abc import Iterable

from mvplatform import hookimpl


@hookimpl
def register_views() -> Iterable[type]:
    from mvplatform.builtin.sources import SOURCES

    return SOURCES


@hookimpl
def register_corruptors() -> Iterable[type]:
    from mvplatform.builtin.corruptors import LabelNoise, MissingLabels, MissingViews

    return MissingViews, MissingLabels, LabelNoise


@hookimpl
def register_transforms() -> Iterable[type]:
    from mvplatform.builtin.blanks import Impute, OneHot
    from mvplatform.builtin.pca import Pca
    from mvplatform.builtin.scaling import Hellinger, MinMax, Normalize, Standardize

    return Standardize, MinMax, Hellinger, Normalize, Pca, Impute, OneHot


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
    from mvplatform.builtin.ensemble import Ensemble
    from mvplatform.builtin.external import External
    from mvplatform.builtin.network import Network
    from mvplatform.builtin.prior import Prior

    return Network, Ensemble, Prior, External


@hookimpl
def register_losses() -> Iterable[type]:
    from mvplatform.builtin.losses import CrossEntropy, MaskedBce, Reconstruction

    return MaskedBce, CrossEntropy, Reconstruction


@hookimpl
def register_metrics() -> Iterable[type]:
    from mvplatform.builtin import partition_metrics, ranking_metrics

    return ranking_metrics.METRICS + partition_metrics.METRICS
