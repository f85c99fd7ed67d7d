"""Evidence for the number of clusters, and for whether there are any."""

from collections.abc import Sequence
from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mvplatform.nn import kmeans
from mvplatform_kernel.candidates import Spaces
from mvplatform_kernel.geometry import TINY
from mvplatform_kernel.spectral import Links, graph_sum, neighbour_graph, spectrum

MAX_CLUSTERS = 50
MIN_CLUSTER_ROWS = 6
SAMPLE_ROWS = 800
NOISE_DIMS = 20
NOISE_DRAWS = 3
HEIGHT = 5.0
CLEAR_GAP = 3.0
CHANCE = 1.35
"""By luck, one noise cloud divides up to a quarter better than others."""


def count_clusters(
    spaces: Spaces, shrinkages: Sequence[float], rng: np.random.Generator
) -> tuple[int, list[str]]:
    """The number of clusters, and lines on why.

    Unless the graphs fall apart, it is the one with the best product of modularity and silhouette.
    Even noise has a high silhouette in two or three parts, so only the excess over noise counts,
    as in the gap statistic (Tibshirani et al. 2001).
    """
    most = min(MAX_CLUSTERS, spaces.rows // MIN_CLUSTER_ROWS)
    if most <= 2:
        return min(2, spaces.rows), [f"{spaces.rows} rows are too few to count clusters in."]
    graphs = spaces.graphs(10, shrinkages[-1:])
    values, vectors = zip(
        *(spectrum(graph, spaces.rows, most + 1) for graph in graphs), strict=True
    )
    gaps = (1.02 - torch.stack(values)).log().diff().mean(0).exp()[1:]
    if gaps.max() > CLEAR_GAP:
        count = 2 + int(gaps.argmax())
        line = f"Evidence for {count} clusters: the graphs' eigenvalues jump {gaps.max():.1f}-fold."
        return count, [line]
    whole, found, plain = graph_sum(graphs), {}, {}
    noise = neighbour_graph(_noise_like(spaces.joint[:, :NOISE_DIMS]), 2 * spaces.neighbours)
    _, of_noise = spectrum(noise, spaces.rows, most)
    for count in (x for x in range(2, most + 1) if x <= 21 or x % 5 == 0):
        modularity, silhouette = strength([x[:, :count] for x in vectors], whole, rng)
        _, chance = strength([of_noise[:, :count]], noise, rng)
        found[count] = modularity * (silhouette - chance) / max(1 - chance, TINY)
        plain[count] = modularity * silhouette
    measure = "modularity x silhouette above that of noise"
    if is_like_noise(spaces, max(found, key=found.__getitem__), rng):
        # Then the excess is luck, and peaks anywhere. The plain product prefers few clusters.
        found, measure = plain, "modularity x silhouette"
    best = sorted(found, key=found.__getitem__, reverse=True)[:5]
    listed = ", ".join(f"{count}: {found[count]:.3f}" for count in best)
    return best[0], [f"Evidence for each number of clusters ({measure}): {listed}"]


def strength(
    eigenvectors: Sequence[Tensor], graph: Links, rng: np.random.Generator
) -> tuple[float, float]:
    """The modularity of a spectral clustering, and its silhouette as seen from its centres."""
    points, count = (
        torch.cat([*map(functional.normalize, eigenvectors)], 1),
        eigenvectors[0].shape[1],
    )
    sample = rng.permutation(len(points))[:SAMPLE_ROWS].tolist()
    centres = kmeans(points[sample], count, rng, restarts=2)
    distances, nearest = torch.cdist(points, centres).topk(2, largest=False)
    first, second = nearest[:, 0][graph.ends]
    weights = graph.weights / graph.weights.sum().clamp(min=TINY)
    volumes = weights.new_zeros(count).index_add_(0, first, weights)
    modularity = weights[first == second].sum() - volumes.square().sum()
    return float(modularity), float(1 - (distances[:, 0] / distances[:, 1].clamp(min=TINY)).mean())


def is_like_noise(spaces: Spaces, count: int, rng: np.random.Generator) -> bool:
    """Whether one Gaussian cloud with the variances of these rows divides about as well."""
    sample = rng.permutation(spaces.rows)[:SAMPLE_ROWS].tolist()
    points, height = spaces.joint[sample, : max(NOISE_DIMS, 2 * count)], 0.0
    if spaces.plain is not None and spaces.plain.shape[1] <= 2:
        # In a plane, angles say too little. Seen from above it, they follow the distances.
        points, height = spaces.plain[sample], HEIGHT
    if not 1 < count < len(points):
        return False
    found = []
    for rows in (points, *(_noise_like(points) for _ in range(NOISE_DRAWS))):
        graph = neighbour_graph(functional.pad(rows, (0, 1), value=height), spaces.neighbours)
        values, vectors = spectrum(graph, len(rows), count)
        found.append((float(1 - values[1:].mean()), prod(strength([vectors], graph, rng))))
    (leak, real), (chance_leak, chance) = found[0], np.mean(found[1:], 0)
    # Clusters of very different sizes have little modularity, but few links leave them.
    return bool(real <= CHANCE * chance and leak >= chance_leak / 2)


def _noise_like(components: Tensor) -> Tensor:
    return torch.randn_like(components) * components.std(0)
