"""Jia, Peng and Lang (2021)."""

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.draws import coins, indices, signed
from raymeta.optimizers.moves import always, whale_spiral


class ROA(Optimizer):
    """Remora optimization: agents ride a whale's or a sailfish's move, and test a small step beyond it."""

    def search(self) -> Search:
        x, _ = yield from self.start()
        rng = self.rng
        count = len(x)
        on_whale = coins(rng, (count, 1))
        for tau in self.schedule():
            b = self.best_point
            other = x.take(indices(rng, count, count), axis=0)
            sailing = (b + other) * (1 - rng.random(x.shape) / 2)
            spiralling = b + np.abs(b - x) * whale_spiral(rng.random((count, 1)), tau)
            z = self.box.clip(np.where(on_whale, spiralling, sailing))
            both = np.concatenate([z, z + rng.standard_normal(x.shape) * (z - x)])
            values = yield both
            z, attempt = both[:count], both[count:]
            improved = (values[count:] < values[:count])[:, None]
            on_whale = np.where(improved, coins(rng, (count, 1)), on_whale)
            feeding = z + signed(rng, (count, 1), 2 * (1 - tau)) * (z - 0.1 * b)
            yield from always(x, np.where(improved, attempt, feeding))
