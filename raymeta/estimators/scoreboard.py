"""The results of a search so far, and what later candidates must reach."""

import math
from typing import Any

from raymeta.search.pruner import RankPruner


class Scoreboard:
    """The `keep` best results keep their probabilities. The last of them sets the `bar`."""

    def __init__(self, keep: int, pruner: RankPruner) -> None:
        self.results: list[dict[str, Any]] = []
        self.losses: list[float] = []
        self.pruner, self.bar = pruner, math.inf
        self.leaders: list[int] = []  # indices of the results that are kept, best first
        self._keep = keep

    def add(self, results: list[dict[str, Any]]) -> None:
        for result in results:
            self.leaders.append(len(self.results))
            self.results.append(result)
            self.losses.append(math.inf if "error" in result else float(result["fold_losses"].mean()))
            if "curves" in result:
                self.pruner.add(result["curves"][1].tolist())
        self.leaders.sort(key=self.losses.__getitem__)
        while len(self.leaders) > self._keep:
            self.results[self.leaders.pop()]["probabilities"] = None
        if len(self.leaders) == self._keep:
            self.bar = self.losses[self.leaders[-1]]
