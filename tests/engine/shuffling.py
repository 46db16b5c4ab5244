"""Workers that stand in for Ray."""

import heapq
import itertools
import random

from raymeta.engine.workers import compute


class Shuffling:
    """Holds several tasks, and ends them in a random order."""

    def __init__(self, room, seed):
        self.room, self.order, self.waiting, self.held = room, random.Random(seed), [], []

    def has_room(self):
        return len(self.waiting) < self.room

    def submit(self, ticket, task):
        self.waiting.append((ticket, task))

    def collect(self):
        self.held.append(len(self.waiting))
        return [compute(*self.waiting.pop(self.order.randrange(len(self.waiting))))]

    def close(self):
        pass


class Clocked(Shuffling):
    """Gives each task a log-normal length on a simulated clock."""

    def __init__(self, room, seed, sigma=0.8):
        super().__init__(room, seed)
        self.sigma, self.now, self.work, self.numbers = sigma, 0.0, 0.0, itertools.count()

    def submit(self, ticket, task):
        length = self.order.lognormvariate(0, self.sigma)
        self.work += length
        heapq.heappush(self.waiting, (self.now + length, next(self.numbers), ticket, task))

    def collect(self):
        self.now, _, ticket, task = heapq.heappop(self.waiting)
        return [compute(ticket, task)]

    @property
    def busy(self):
        return self.work / self.now / self.room
