"""Houssein, Oliva, Samee, Mahmoud and Emam (2023), following the authors' code."""

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.moves import always, hawk_dive


class LCA(Optimizer):
    """Liver cancer algorithm, as its code runs: a single rule, strongly drawn to the origin."""

    def search(self) -> Search:
        x, _ = yield from self.start()
        for _tau in self.schedule():
            # The code's other branch needs a tumour volume of 2, and that volume never exceeds pi / 6.
            moves = self.rng.random() * self.iterations <= 5
            yield from always(x, hawk_dive(self.rng, self.box, self.best_point, x, len(x)) if moves else x)
