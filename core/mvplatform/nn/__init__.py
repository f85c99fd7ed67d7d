"""Layers and functions that several methods share. Part of the public API."""

from mvplatform.components.graph import reciprocal
from mvplatform.components.sparse import SparseProduct
from mvplatform.nn.contrast import info_nce, linked_views
from mvplatform.nn.gaussians import Gaussian
from mvplatform.nn.heads import KMeansHead, LabelHead, kmeans
from mvplatform.nn.layers import BatchNorm, Dropout, PerView, mlp
from mvplatform.nn.linalg import conjugate_gradients, inner, squared_distances
from mvplatform.nn.mixture import GraphLayer, ViewGraphs
from mvplatform.nn.neighbours import links_to, nearest, unit_centred

__all__ = [
    "BatchNorm",
    "Dropout",
    "Gaussian",
    "GraphLayer",
    "KMeansHead",
    "LabelHead",
    "PerView",
    "SparseProduct",
    "ViewGraphs",
    "conjugate_gradients",
    "info_nce",
    "inner",
    "kmeans",
    "linked_views",
    "links_to",
    "mlp",
    "nearest",
    "reciprocal",
    "squared_distances",
    "unit_centred",
]
