"""Evidence for the number of clusters, and for whether there are any."""

from collections.abc import Sequence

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
CLEAR_GAP = 3.0
CHANCE = 1.15


def count_clusters(
    spaces: Spaces, shrinkages: Sequence[float], rng: np.random.Generator
) -> tuple[int, list[str]]:
    """The number with the greatest `strength`, unless the graphs fall apart; and lines on why."""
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
    whole, found = graph_sum(graphs), {}
    for count in (x for x in range(2, most + 1) if x <= 21 or x % 5 == 0):
        found[count] = strength([x[:, :count] for x in vectors], whole, rng)
    best = sorted(found, key=found.__getitem__, reverse=True)[:5]
    listed = ", ".join(f"{count}: {found[count]:.3f}" for count in best)
    return best[0], [f"Evidence for each number of clusters (modularity x silhouette): {listed}"]


def strength(eigenvectors: Sequence[Tensor], graph: Links, rng: np.random.Generator) -> float:
    """The modularity of a spectral clustering, times its silhouette as seen from its centres."""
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
    return float(modularity * (1 - distances[:, 0] / distances[:, 1].clamp(min=TINY)).mean())


def is_like_noise(spaces: Spaces, count: int, rng: np.random.Generator) -> bool:
    """Whether one Gaussian cloud with the variances of these rows divides about as well."""
    points = spaces.joint[rng.permutation(spaces.rows)[:SAMPLE_ROWS].tolist(), : max(20, 2 * count)]
    if not 1 < count < len(points):
        return False
    found = []
    for rows in (points, torch.randn_like(points) * points.std(0)):
        graph = neighbour_graph(rows, spaces.neighbours)
        values, vectors = spectrum(graph, len(rows), count)
        found.append((float(1 - values[1:].mean()), strength([vectors], graph, rng)))
    (leak, real), (chance_leak, chance) = found
    # Clusters of very different sizes have little modularity, but few links leave them.
    return real <= CHANCE * chance and leak >= chance_leak / 2
