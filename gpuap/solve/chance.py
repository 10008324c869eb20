"""Seeded random numbers."""

import numpy as np

# Users often make their data from default_rng(0). The same stream would correlate with it.
SALT = 0x6770_7561_70


def generator(seed: int = 0) -> np.random.Generator:
    return np.random.default_rng([SALT, seed])
