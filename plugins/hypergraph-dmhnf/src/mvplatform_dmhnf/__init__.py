"""DMHNF: Dynamic Multiple High-order Correlations Fusion with Noise Filtering (IJCAI 2025)."""

from collections.abc import Iterable

from mvplatform import hookimpl


@hookimpl
def register_models() -> Iterable[type]:
    from mvplatform_dmhnf.model import Dmhnf

    return [Dmhnf]


@hookimpl
def register_graph_builders() -> Iterable[type]:
    from mvplatform_dmhnf.hypergraph import KnnHypergraph

    return [KnnHypergraph]


@hookimpl
def register_losses() -> Iterable[type]:
    from mvplatform_dmhnf.losses import FilterAgreement, FilteredBce, StructureDiscrepancy

    return FilteredBce, StructureDiscrepancy, FilterAgreement
