"""Seeds that follow from what a piece of work is, never from where or when it runs."""

import hashlib

import numpy as np


def derive_seed(seed: int, *identity: int | str) -> int:
    """A 32-bit seed for the part of a study that `identity` names, such as ("fold", 3)."""
    words = [int.from_bytes(hashlib.blake2b(str(part).encode(), digest_size=4).digest()) for part in identity]
    return int(np.random.SeedSequence(seed, spawn_key=words).generate_state(1)[0])


def seed_from(random_state: int | np.random.RandomState | None) -> int:
    """A seed for scikit-learn's `random_state`. None draws fresh entropy, not NumPy's global state."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return int(np.random.SeedSequence().generate_state(1)[0] if random_state is None else random_state)
