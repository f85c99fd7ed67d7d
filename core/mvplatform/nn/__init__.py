"""Layers and functions that several methods share. Part of the public API."""

from mvplatform.components.graph import reciprocal
from mvplatform.components.sparse import SparseProduct
from mvplatform.nn.contrast import info_nce, linked_views
from mvplatform.nn.heads import KMeansHead, LabelHead, kmeans
from mvplatform.nn.layers import BatchNorm, Dropout, PerView, mlp
from mvplatform.nn.mixture import GraphLayer, ViewGraphs
from mvplatform.nn.neighbours import links_to, nearest, unit_centred

__all__ = [
    "BatchNorm",
    "Dropout",
    "GraphLayer",
    "KMeansHead",
    "LabelHead",
    "PerView",
    "SparseProduct",
    "ViewGraphs",
    "info_nce",
    "kmeans",
    "linked_views",
    "links_to",
    "mlp",
    "nearest",
    "reciprocal",
    "unit_centred",
]
