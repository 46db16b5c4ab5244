"""Single moves against their published equations.

The library rearranges the equations for speed, so it draws other random numbers. Each move is written out
here plainly, one agent at a time, and the two are compared as distributions from the same population.
"""

from math import atan, cos, exp, log, pi, sin, sqrt, tan

import numpy as np
import pytest
from scipy.stats import ks_2samp

from raymeta import optimizers

SAMPLES = 2500
LOW, HIGH = np.array([-30.0, -50.0]), np.array([60.0, 20.0])
R = HIGH - LOW
X = np.array([[2.0, -1.0], [0.5, 3.0], [-2.0, 1.5], [4.0, 2.5], [-1.0, -4.0], [6.0, -3.0]])  # best first
F = np.array([1.0, 2.0, 4.0, 5.0, 7.0, 12.0])
N, B, WORST, MEAN, Q = len(X), X[0], X[-1], X.mean(axis=0), F / np.linalg.norm(F)


class Draws:
    """Every read is a fresh draw: u and n are scalars, U, Z and L vectors."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    u = property(lambda self: self.rng.random())
    n = property(lambda self: self.rng.standard_normal())
    U = property(lambda self: self.rng.random(2))
    Z = property(lambda self: self.rng.standard_normal(2))
    L = property(lambda self: 0.6965745 * self.Z / abs(self.Z) ** (2 / 3))
    sign = property(lambda self: 1 if self.u < 0.5 else -1)
    signs = property(lambda self: np.where(self.U < 0.5, 1, -1))
    agent = property(lambda self: X[int(self.u * N)])

    def others(self, i, count):
        return [k for k in self.rng.permutation(N) if k != i][:count]


def ala(d, i, x, tau):
    energy, sign = 4 * atan(1 - tau) * log(1 / d.u), d.sign
    if energy > 1 and d.u < 0.3:
        r = 2 * d.U - 1
        return B + sign * d.Z * (r * (B - x) + (1 - r) * (x - d.agent))
    if energy > 1:
        return x + sign * d.u * (1 + sin(1 / 2)) * (B - d.agent)
    if d.u < 0.5:
        p = 2 * pi * d.u
        return B + sign * d.u * np.linalg.norm(B - x) * (sin(p) + cos(p)) * x
    return B + 2 * sign * (1 - tau) * d.L * (B - x)


def mvo(d, i, x, tau, least=0.2, scale=1):
    y = np.where(Q[i] > d.U, B, x)
    jump = B + d.signs * (1 - tau ** (1 / 6)) * scale * (LOW + d.U * R)
    return np.where(least + (1 - least) * tau > d.U, jump, y)


def gmvo(d, i, x, tau):
    return mvo(d, i, x, tau, 0.5, 1 + 0.7 * (B - WORST) / R)


def literal_gmvo(d, i, x, tau):
    jump = B + (1 - tau ** (1 / 6)) * (1 + 0.7 * (B - WORST) / (2 * 0.001 * d.u)) * (LOW + d.U * R)
    return np.where(0.5 + 0.5 * tau > d.U, jump, np.where(Q[i] > d.U, B, x))


def attraction(d, i, x, tau):
    weights = np.maximum(0, F[i] - F)
    return x + 0.1 * (2 * d.U - 1) * R + 0.5 * (weights / weights.sum()) @ (X - x)


def ga(d, i, x, tau):
    mother, father = (X[min(d.rng.integers(N, size=3))] for _ in range(2))
    child = np.where(d.U < 0.5, mother, father) if d.u < 0.8 else mother
    return np.where(d.U < 1 / 2, LOW + d.U * R, child)


def pso(d, i, x, tau):
    return x + np.clip(2 * d.U * (B - x), -0.2 * R, 0.2 * R)


def crossed(d, x, mutant, rate):
    return np.where((rate > d.U) | (np.arange(2) == int(2 * d.u)), mutant, x)


def de(d, i, x, tau):
    x1, x2, x3 = X[d.others(i, 3)]
    return crossed(d, x, x1 + 0.5 * (x2 - x3), 0.9)


def l_shade(d, i, x, tau):
    while (weight := 0.5 + 0.1 * d.rng.standard_cauchy()) <= 0:
        pass
    x1, x2 = X[d.others(i, 2)]
    return crossed(d, x, x + min(weight, 1) * (X[int(2 * d.u)] - x + x1 - x2), 0.5 + 0.1 * d.n)


def l_srtde(d, i, x, tau):
    parent = p = int(N * d.u)
    while p == parent:
        p = int(2 * d.u)
    by_rank = np.exp(-3 * np.arange(N) / N) * (np.arange(N) != p)
    first = d.rng.choice(N, p=by_rank / by_rank.sum())
    x, x1, x2 = X[[parent, first, next(k for k in d.others(p, N) if k != first)]]
    weight = 0.4 + 0.25 * np.tanh(2.5) + 0.02 * d.n
    return crossed(d, x, x + weight * (X[p] - x + x1 - x2), 1 + 0.05 * d.n)


def gwo(d, i, x, tau, prey=X[:3]):
    moves = [
        g - 2 * (1 - tau) * (2 * d.U - 1) * abs(2 * d.U * p - x) for g, p in zip(X[:3], prey, strict=True)
    ]
    return sum(moves) / 3


def rw_gwo(d, i, x, tau):
    return gwo(d, i, x, tau, [B] * 3)


def spiral(d, x, tau):
    turn = 1 - d.u * (2 + tau)
    return B + abs(B - x) * exp(turn) * cos(2 * pi * turn)


def woa(d, i, x, tau):
    a = 2 * (1 - tau) * (2 * d.u - 1)
    g = B if abs(a) < 1 else np.array([d.agent[0], d.agent[1]])
    return spiral(d, x, tau) if d.u < 0.5 else g - a * abs(2 * d.u * g - x)


def roa(d, i, x, tau):
    other = d.agent
    return spiral(d, x, tau) if d.u < 0.5 else B + other - d.U * (B + other) / 2


def ssa(d, i, x, tau):
    if i < N / 2:
        return B + d.signs * 2 * exp(-((4 * tau) ** 2)) * (LOW + d.U * R)
    return (x + ssa(d, i - 1, X[i - 1], tau)) / 2


def tsa(d, i, x, tau):
    social, y = 1 + int(3 * d.u), None
    for each in X[: i + 1]:
        z = B + (d.U + d.U - 2 * d.U) / social * abs(B - d.U * each)
        y = z if y is None else (z + y) / 2
    return y


def rime(d, i, x, tau):
    k = (2 * d.u - 1) * cos(10 * pi * tau) * (1 - round(5 * tau) / 5)
    return np.where(Q[i] > d.U, B, np.where(sqrt(tau) > d.U, B + k * (LOW + d.U * R), x))


def qle_sca(d, i, x, tau):
    wave = sin if d.u < 0.5 else cos
    return x + 2 * d.u * wave(2 * pi * d.u) * (2 * d.u * B - x)


def gbo(d, i, x, tau):
    beta = 0.2 + (1 - tau**3) ** 2
    alpha = abs(beta * sin(3 * pi / 2 + sin(3 * pi * beta / 2)))
    p1, p2, eps, r, s = alpha * (2 * d.u - 1), alpha * (2 * d.u - 1), 0.005 * d.u, d.u, d.u
    four = X[d.others(i, 4)]
    x1, x2 = four[:2]
    step = int(N * d.u) * abs(B - x1 + 2 * d.u * abs(four.mean(axis=0) - x)) / 2

    def rule(e):
        return 2 * d.n * step * x / (e + eps)

    p = x - p1 * rule(WORST - B) + d.u * p2 * (B - x)
    z = x - rule(WORST - B) / 2
    q = B - p1 * rule(d.u * (z + d.u * step) - d.u * (z - d.u * step)) + d.u * p2 * (x1 - x2)
    y = r * (s * p + (1 - s) * q) + (1 - r) * (x - p1 * (q - p))
    if d.u < 0.5:
        return y
    origin, g = y if d.u < 0.5 else B, d.agent if d.u < 0.5 else LOW + d.U * R
    k1, k2, k3 = (2 * d.u, d.u, d.u) if d.u < 0.5 else (1, 1, 1)
    return origin + (2 * d.u - 1) * (k1 * B - k2 * g) + d.n * p1 * (k3 * (q - p) + k2 * (x1 - x2)) / 2


def run(d, i, x, tau):
    size = 20 * (2 * d.u - 1) * exp(-12 * tau)
    step = 2 * d.U * abs(d.U * (B - d.u * MEAN + d.u * (x - d.U * R) * exp(-4 * tau)))
    three = d.others(i, 3)
    p, q = X[sorted([i, min(three)])]
    c, v, w, k = d.u * (1 if d.u < 0.5 else 2), d.U, d.U, [0]
    for h in (0, 0.5, 0.5, 1):
        k.append((d.u * (q + h * w * step * k[-1]) - c * p - h * v * step * k[-1]) / 2)
    x1, x2 = X[three[:2]]
    z = np.where(d.U < 0.5, x, x1)
    origin, way = (z, B - z) if d.u < 0.5 else (B, x1 - x2)
    slope = (k[1] + 2 * k[2] + 2 * k[3] + k[4]) / 6
    return origin * (1 + d.signs * 2 * d.u * size) + size * slope + (0.5 + 0.1 * d.Z) * way


def gjo(d, i, x, tau):
    energy, flight = 1.5 * (1 - tau) * (2 * d.U - 1), 0.05 * d.L
    return sum(g - energy * abs(np.where(abs(energy) < 1, flight * g - x, g - flight * x)) for g in X[:2]) / 2


def lca(d, i, x, tau):
    moved = X.copy()
    for k in range(i + 1):
        moved[k] = B - moved.mean(axis=0) - d.u * (LOW + d.u * R)
    return moved[i]


def psa(d, i, x, tau):
    e, r, total = B - x, d.u * cos(tau), 1 / tau
    zero_output = (cos(1 - tau) + (log(total - 1 + 2) / log(total)) ** 2 * d.U * d.L) * e
    return x + r * 0.5 * d.u * e + (1 - r) * zero_output


def bka_attack(d, i, x, tau):
    k, r = 0.05 * exp(-2 * tau**2), d.u
    return x * (1 + k * (1 + sin(r))) if r > 0.9 else x * (1 + k * (2 * d.U - 1))


def bka_migration(d, i, x, tau):
    c = tan(pi * (d.u - 0.5))
    return x + c * (x - B) if i < int(N * d.u) else x + c * (B - 2 * cos(d.u) * x)


def cuckoo_flight(d, i, x, tau):
    return x + 0.01 * d.L * d.Z * (x - B)


def cuckoo_discovery(d, i, x, tau):
    x1, x2 = X[d.others(i, 2)]
    return x + d.u * (x1 - x2) * (d.U < 0.75)


def hill_climbing(d, i, x, tau):
    return B + 0.1 * 0.45**2 * R * (2 * d.U - 1)


def tug_of_war(d, i, x, tau):
    strength = np.exp((F.max() - F) / np.ptp(F))
    weight = 0.1 + strength / strength.sum()
    return x + sum((weight[k] / weight[i] - 1) * (X[k] - x) / 2 + 0.1 * 0.99 * R * d.Z for k in range(i))


def dbo_roller(d, i, x, tau):
    return x + 0.3 * abs(x - WORST) + (0.1 if d.u < 0.9 else -0.1) * x if d.u < 0.9 else x


def dbo_breeder(d, i, x, tau):
    c = X[1]  # the roller, which was the best, has just failed
    ends = np.array([tau * c, (2 - tau) * c])
    return np.clip(c + d.U * (x - ends[0]) + d.U * (x - ends[1]), ends.min(axis=0), ends.max(axis=0))


def dbo_forager(d, i, x, tau):
    return x + d.n * (x - tau * B) + d.U * (x - (2 - tau) * B)


def dbo_thief(d, i, x, tau):
    return B + d.Z * (abs(x - X[1]) + abs(x - B)) / 2


# The spec, the equation, the agent, its row in the batch, and the number of failed batches before that one.
MOVES = [
    *((name.__name__.replace("_", "-"), name, 4, 4, 0) for name in (ala, ga, pso, de, l_shade, gwo, woa)),
    *((name.__name__.replace("_", "-"), name, 4, 4, 0) for name in (roa, ssa, tsa, rime, qle_sca, gbo)),
    *((name.__name__, name, 4, 4, 0) for name in (gjo, lca, psa)),
    ("l-srtde", l_srtde, 0, 0, 0),
    ("run:batch=6", run, 4, 4, 0),
    ("mvo", mvo, 4, 3, 0),
    ("gmvo", gmvo, 4, 3, 0),
    ("gmvo:literal=true", literal_gmvo, 4, 3, 0),
    ("hgdbo", attraction, 4, 4, 0),
    ("rw-gwo", rw_gwo, 4, 4, 1),
    ("bka", bka_attack, 4, 4, 0),
    ("bka", bka_migration, 3, 3, 1),
    ("csa-adam", cuckoo_flight, 4, 4, 0),
    ("csa-adam", cuckoo_discovery, 4, 4, 1),
    ("hill-climbing", hill_climbing, 0, 0, 2),
    ("enhanced-two", tug_of_war, 1, 1, 0),
    ("dbo", dbo_roller, 0, 0, 0),
    ("dbo", dbo_breeder, 1, 0, 1),
    ("dbo", dbo_forager, 3, 2, 1),
    ("dbo", dbo_thief, 4, 3, 1),
]


def proposal(spec, seed, row, failures):
    optimizer = optimizers.create(
        spec, np.column_stack([LOW, HIGH]), evaluations=5 * N, seed=seed, population=N, x0=X
    )
    optimizer.tell(np.concatenate([F, np.full(len(optimizer.ask()) - N, np.inf)]))
    tau = optimizer.spent / optimizer.evaluations
    for _ in range(failures):
        optimizer.tell(np.full(len(optimizer.ask()), np.inf))
    return optimizer.ask()[row], tau


def features(points, x):
    """The coordinates, and products that tell a draw shared by the coordinates from a draw for each."""
    products = [np.prod(points - origin, axis=1) for origin in (x, B)]
    return np.column_stack([points, *products]).round(9)


@pytest.mark.parametrize(
    ("spec", "equation", "agent", "row", "failures"), MOVES, ids=[m[1].__name__ for m in MOVES]
)
def test_a_move_is_distributed_as_its_equation(spec, equation, agent, row, failures):
    spec, draws = optimizers.resolve(spec), Draws()
    ours, taus = zip(*(proposal(spec, seed, row, failures) for seed in range(SAMPLES)), strict=True)
    plain = np.clip([equation(draws, agent, X[agent], taus[0]) for _ in range(SAMPLES)], LOW, HIGH)
    samples = features(np.array(ours), X[agent]), features(plain, X[agent])
    assert ks_2samp(*samples, method="asymp").pvalue.min() > 1e-4
