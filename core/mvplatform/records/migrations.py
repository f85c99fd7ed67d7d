"""From the `model.json` of earlier formats to today's."""

from typing import Any

from mvplatform.registry import BASES, Registry, is_first_party

_FIRST_PARTY_IN_FORMAT_1 = {
    "tasks": "multilabel classification clustering",
    "models": "network ensemble prior external dmhnf slcce completer dicnet imvwl kernel_ridge "
    "kernel_clustering",
    "transforms": "standardize minmax hellinger normalize pca impute one_hot frequent_columns",
    "graph_builders": "knn_graph knn_hypergraph",
    "fusers": "masked_mean adaptive",
    "losses": "masked_bce cross_entropy reconstruction filtered_bce structure_discrepancy "
    "filter_agreement feature_consistency label_consistency mutual_information dual_prediction "
    "view_contrastive",
}


def migrated(about: dict[str, Any], registry: Registry) -> dict[str, Any]:
    """`Pipeline.restore` reads the fitted transforms of format 1 as they are."""
    if about["format"] > 1:
        return about
    # A bare name had one owner then. Unless it was this project's, it was an outside plugin's.
    plugins = {
        f"{kind}/{name}": plugin
        for kind in BASES.keys() & _FIRST_PARTY_IN_FORMAT_1
        for name, owners in registry.owners(kind).items()
        for plugin in owners
        if is_first_party(plugin) == (name in _FIRST_PARTY_IN_FORMAT_1[kind].split())
    }
    source = {"use": "file", "settings": about["reader"], "suffix": None}
    return about | {"plugins": plugins, "source": source}
