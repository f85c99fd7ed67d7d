"""Named randomness: one seed gives the split, each corruptor and the model separate streams."""

import numpy as np


def stream(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, *name.encode()])
