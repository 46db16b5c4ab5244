"""The methods whose sources move one agent after another, written plainly from their equations.

An agent sees what the agents before it have just done. These run on the CEC functions only.
"""

# ruff: noqa: NPY002 (inside compiled code, the global generator is numba's own)

from math import atan, cos, exp, pi, sin, sqrt, tan, tanh
from typing import NamedTuple

import numpy as np
from numba import njit

from raymeta.problems.cec_kernel import evaluate

LOW, HIGH, R, N = -100.0, 100.0, 200.0, 30
compiled = njit(cache=True, error_model="numpy")


class Run(NamedTuple):
    frames: np.ndarray
    terms: np.ndarray
    budget: int
    spent: np.ndarray  # this and the next two change in place
    lowest: np.ndarray
    best: np.ndarray


def error(name, problem, evaluations, seed):
    frames, terms, _ = problem.tables
    run = Run(frames, terms, evaluations, np.zeros(1), np.full(1, np.inf), np.zeros(problem.dim))
    _seed(seed)
    METHODS[name](run)
    return float(problem.error(problem.optimum + run.lowest[0]))


@compiled
def _seed(seed):
    np.random.seed(seed)


@compiled
def u():
    return np.random.random()


@compiled
def n():
    return np.random.randn()


@compiled
def U(run):
    return np.random.random(len(run.best))


@compiled
def Z(run):
    return np.random.randn(len(run.best))


@compiled
def pick(count):
    return int(u() * count)


@compiled
def others(i, count):
    order = np.random.permutation(N - 1)[:count]
    return order + (order >= i)


@compiled
def tau(run):
    return run.spent[0] / run.budget


@compiled
def put(target, source):
    for j in range(len(target)):
        target[j] = source[j]


@compiled
def mean(x):
    total = np.zeros(x.shape[1])
    for i in range(len(x)):
        total += x[i]
    return total / len(x)


@compiled
def value(run, y):
    """Clip y in place, and evaluate it."""
    for j in range(len(y)):
        y[j] = min(y[j], HIGH) if y[j] > LOW else LOW
    result = evaluate(run.frames, run.terms, 0.0, y.reshape(1, len(y)))[0]
    if tau(run) < 1 and result < run.lowest[0]:
        run.lowest[0] = result
        put(run.best, y)
    run.spent[0] += 1
    return result


@compiled
def greedy(run, x, f, i, y):
    result = value(run, y)
    if result >= f[i]:
        return False
    f[i] = result
    put(x[i], y)
    return True


@compiled
def survey(run, x):
    return np.array([value(run, x[i]) for i in range(len(x))])


@compiled
def start(run, count):
    x = LOW + R * np.random.random((count, len(run.best)))
    return x, survey(run, x)


@compiled
def ranked(f):
    return np.argsort(f)


@compiled
def redraw(y):
    for j in range(len(y)):
        if not LOW <= y[j] <= HIGH:
            y[j] = LOW + R * u()
    return y


@compiled
def spiral(b, x, t):
    turn = 1 - u() * (2 + t)
    return b + np.abs(b - x) * (exp(turn) * cos(2 * pi * turn))


@compiled
def woa(run):
    x, _ = start(run, N)
    while tau(run) < 1:
        t, b = tau(run), run.best.copy()
        for i in range(N):
            a, g = 2 * (1 - t) * (2 * u() - 1), b.copy()
            if abs(a) >= 1:
                for j in range(len(g)):
                    g[j] = x[pick(N), j]
            put(x[i], spiral(b, x[i], t) if u() < 0.5 else g - a * np.abs(2 * u() * g - x[i]))
        survey(run, x)


@compiled
def lca(run):
    x, _ = start(run, N)
    iteration = 0
    while tau(run) < 1:
        b = run.best.copy()
        if u() * iteration <= 5:
            for i in range(N):
                put(x[i], b - mean(x) - u() * (LOW + u() * R))
        survey(run, x)
        iteration += 1


@compiled
def roa(run):
    x, _ = start(run, N)
    on_whale = np.random.random(N) < 0.5
    while tau(run) < 1:
        t, b = tau(run), run.best.copy()
        for i in range(N):
            z = spiral(b, x[i], t) if on_whale[i] else (b + x[pick(N)]) * (1 - U(run) / 2)
            ridden = value(run, z)
            y = z + Z(run) * (z - x[i])
            if value(run, y) < ridden:
                on_whale[i] = u() < 0.5
            else:
                y = z + 2 * (1 - t) * (2 * u() - 1) * (z - 0.1 * b)
            value(run, y)
            put(x[i], y)


@compiled
def bka(run):
    x, f = start(run, N)
    while tau(run) < 1:
        b, k, r = run.best.copy(), 0.05 * exp(-2 * tau(run) ** 2), u()
        for i in range(N):
            attack = x[i] * (1 + k * (1 + sin(r))) if r > 0.9 else x[i] * (1 + k * (2 * U(run) - 1))
            greedy(run, x, f, i, attack)
            way = x[i] - b if f[i] < f[pick(N)] else b - 2 * cos(r) * x[i]
            greedy(run, x, f, i, x[i] + tan(pi * u()) * way)


@compiled
def hgdbo_dbo(run):
    x, f = start(run, N)
    while tau(run) < 1:
        for i in range(N):
            pull, total = np.zeros(x.shape[1]), 0.0
            for k in range(N):
                if f[k] < f[i]:
                    total += f[i] - f[k]
                    for j in range(len(pull)):
                        pull[j] += (f[i] - f[k]) * (x[k, j] - x[i, j])
            greedy(run, x, f, i, x[i] + 0.1 * R * (2 * U(run) - 1) + 0.5 * pull / (total if total else 1.0))


@compiled
def distance(a, b):
    total = 0.0
    for j in range(len(a)):
        total += (a[j] - b[j]) ** 2
    return sqrt(total)


@compiled
def sca_state(x, b):
    m, density, away, widest = mean(x), 0.0, 0.0, 1e-300
    for i in range(N):
        density, away = density + distance(x[i], m) / N, away + distance(x[i], b) / N
        for k in range(i):
            widest = max(widest, distance(x[i], x[k]))
    return 3 * min(int(3 * density / widest), 2) + min(int(3 * away / (R * sqrt(len(b)))), 2)


@compiled
def qle_sca(run):
    x, f = start(run, N)
    tables = np.zeros((N, 9, 9))
    while tau(run) < 1:
        b = run.best.copy()
        state = sca_state(x, b)
        for i in range(N):
            q = tables[i, state]
            action = np.argmax(q + 1e-9 * np.random.random(9))
            r1, r3 = (action // 3 + u()) * 2 / 3, (action % 3 + u()) * 2 / 3
            won = greedy(run, x, f, i, redraw(x[i] + r1 * sin(2 * pi * u()) * (r3 * b - x[i])))
            q[action] += 0.1 * ((1 if won else -1) + 0.9 * q.max() - q[action])
            if won:
                state = sca_state(x, b)


@compiled
def enhanced_two(run):
    drawn, f = start(run, N)
    x = np.concatenate((drawn, -drawn))
    f = np.concatenate((f, survey(run, -drawn)))
    kept = ranked(f)[:N]
    x, f, t = x[kept], f[kept], 1
    while tau(run) < 1:
        b = run.best.copy()
        strength = np.exp((f.max() - f) / max(f.max() - f.min(), 1e-300))
        weight = 0.1 + strength / strength.sum()
        for i in range(N):
            y = x[i].copy()
            for k in range(N):
                if weight[k] > weight[i]:
                    y += (weight[k] / weight[i] - 1) / 2 * (x[k] - x[i]) + 0.1 * 0.99**t * R * Z(run)
            put(x[i], y)
        for i in range(N):
            for j in range(len(b)):
                if not LOW <= x[i, j] <= HIGH and u() < 0.5:
                    x[i, j] = b[j] + n() * (b[j] - x[i, j]) / t
        f = survey(run, x)
        for i in range(N):
            if not greedy(run, x, f, i, u() * (b - x[i]) - b):
                greedy(run, x, f, i, x[i] + np.tan(pi * U(run)) / sqrt(t))
        t += 1


@compiled
def gbo(run):
    x, f = start(run, N)
    while tau(run) < 1:
        b, worst = run.best.copy(), x[f.argmax()].copy()
        beta = 0.2 + (1 - tau(run) ** 3) ** 2
        alpha = abs(beta * sin(1.5 * pi + sin(1.5 * pi * beta)))
        for i in range(N):
            p1, p2, eps, r, s = alpha * (2 * u() - 1), alpha * (2 * u() - 1), 0.005 * u(), u(), u()
            own, four = x[i], x[others(i, 4)]
            apart = four[0] - four[1]
            d = pick(N) * np.abs(b - four[0] + 2 * u() * np.abs(mean(four) - own)) / 2
            rule = 2 * d * own
            p = own - p1 * n() * rule / (worst - b + eps) + u() * p2 * (b - own)
            z = own - n() * rule / (worst - b + eps) / 2
            q = b - p1 * n() * rule / (u() * (z + u() * d) - u() * (z - u() * d) + eps) + u() * p2 * apart
            y = r * (s * p + (1 - s) * q) + (1 - r) * (own - p1 * (q - p))
            if u() < 0.5:
                origin, g = y if u() < 0.5 else b, x[pick(N)] if u() < 0.5 else LOW + U(run) * R
                k1, k2, k3 = (2 * u(), u(), u()) if u() < 0.5 else (1.0, 1.0, 1.0)
                y = origin + (2 * u() - 1) * (k1 * b - k2 * g) + n() * p1 * (k3 * (q - p) + k2 * apart) / 2
            greedy(run, x, f, i, y)


@compiled
def runge_kutta(run, p, q, d):
    c, v, w = u() * (1 + pick(2)), U(run), U(run)
    k, total = np.zeros(len(p)), np.zeros(len(p))
    for h, share in ((0.0, 1), (0.5, 2), (0.5, 2), (1.0, 1)):
        k = (u() * (q + h * w * d * k) - c * p - h * v * d * k) / 2
        total += share * k
    return total / 6


@compiled
def run_(run):
    x, f = start(run, N)
    while tau(run) < 1:
        t, m = tau(run), mean(x)
        b = run.best  # changes in place
        for i in range(N):
            size, own, three = 20 * (2 * u() - 1) * exp(-12 * t), x[i], others(i, 3)
            d = 2 * U(run) * np.abs(U(run) * (b - u() * m + u() * (own - U(run) * R) * exp(-4 * t)))
            rival = three[f[three].argmin()]
            p, q = (own, x[rival]) if f[i] < f[rival] else (x[rival], own)
            x1, x2 = x[three[0]], x[three[1]]
            z = own + np.floor(2 * U(run)) * (x1 - own)
            origin, way = (z, b - z) if u() < 0.5 else (b, x1 - x2)
            stretch = 1 + np.sign(Z(run)) * 2 * u() * size
            y = origin * stretch + size * runge_kutta(run, p, q, d) + (0.5 + 0.1 * Z(run)) * way
            greedy(run, x, f, i, y)
            if u() < 0.5:
                w, k, c = 2 * U(run) * exp(-5 * u() * t), pick(3) - 1, mean(x[others(i, 3)])
                y = c + U(run) * (b - c)
                for j in range(len(y)):
                    if w[j] < 1:
                        y[j] += k * w[j] * abs(y[j] - c[j] + n())
                    else:
                        y[j] += k * w[j] * abs(2 * u() * y[j] - c[j] + n()) - c[j]
                if not greedy(run, x, f, i, y) and u() < w[pick(len(w))]:
                    greedy(run, x, f, i, u() * y + size * (runge_kutta(run, own, y, d) + 2 * U(run) * b - y))


@compiled
def challenge(leaders, held, x, f):
    for i in range(N):
        for rank in range(3):
            if f[i] < held[rank] and (rank == 0 or f[i] > held[rank - 1]):
                held[rank] = f[i]
                put(leaders[rank], x[i])


@compiled
def better_of_two(run, own, to_beat, first, second):
    """The value of the trial that replaces `own`, or NaN."""
    values = value(run, first), value(run, second)
    if min(values) >= to_beat:
        return np.nan
    put(own, second if values[1] < values[0] else first)
    return min(values)


@compiled
def lgwo(run):
    x, f = start(run, N)
    three, total = ranked(f)[:3], run.budget / (6 * N + 2)
    leaders, held = x[three], f[three]
    b = leaders[0]
    while tau(run) < 1:
        a, s = 2 * (1 - tau(run)), 0.6965745 * n() / abs(n()) ** (2 / 3)
        w = (total - 2) / total * (1.5 - 1.4 * 2 / pi * atan(1 + 0.01 * tau(run) * total)) ** 2
        for i in range(N):
            y = np.zeros(len(b))
            for rank in range(3):
                y += (leaders[rank] - a * (2 * U(run) - 1) * np.abs(2 * U(run) * leaders[rank] - x[i])) / 3
            put(x[i], np.minimum(np.maximum(y, LOW), HIGH))
        greedy(run, leaders, held, 0, b + w * s * (b - x[f.argmax()]))
        greedy(run, leaders, held, 0, -s * b)
        for i in range(N):
            result = better_of_two(run, x[i], f[i], x[i] + s * (b - x[i]), w * x[i])
            f[i] = value(run, x[i]) if np.isnan(result) else result
        challenge(leaders, held, x, f)
        for i in range(N):
            surveyed = f[i]
            if u() > w:
                perched = x[pick(N)] - u() * np.abs(x[pick(N)] - 2 * u() * x[i])
                result = better_of_two(run, x[i], surveyed, perched, b - mean(x) - u() * (LOW + u() * R))
                f[i] = f[i] if np.isnan(result) else result
            result = better_of_two(run, x[i], surveyed, x[i] + s * (b - x[i]), w * x[i])
            f[i] = f[i] if np.isnan(result) else result
        challenge(leaders, held, x, f)


@compiled
def l_srtde(run):
    dim = len(run.best)
    first = 20 * dim
    top, top_values = start(run, first)
    order = ranked(top_values)
    top, top_values = top[order], top_values[order]
    x, f, memory, turn, success, cursor = top.copy(), top_values.copy(), np.ones(5), 0, 0.5, 0
    while tau(run) < 1:
        count, order = len(x), ranked(f)
        elite = max(2, int(0.7 * count * exp(-7 * success)))
        chances = np.cumsum(np.exp(-3 * np.arange(count) / count))
        queue, queued, won, squares, total = np.empty(x.shape), np.empty(count), 0, 0.0, 0.0
        for _ in range(count):
            i = p = pick(count)
            while p == i:
                p = pick(elite)
            a = c = p
            while a == p:
                a = order[np.searchsorted(chances, u() * chances[-1])]
            while c == p or c == a:  # noqa: SIM109
                c = pick(count)
            weight, rate = 0.4 + 0.25 * tanh(5 * success) + 0.02 * n(), memory[pick(5)] + 0.05 * n()
            y, certain, share, before = x[i].copy(), pick(dim), 0.0, f[i]
            for j in range(dim):
                if u() < rate or j == certain:
                    y[j] += weight * (top[p, j] - y[j] + x[a, j] - top[c, j])
                    share += 1 / dim
            result = value(run, redraw(y))
            if result <= before:
                put(x[cursor % count], y)
                put(queue[won], y)
                f[cursor % count], queued[won], won, cursor = result, result, won + 1, (cursor + 1) % count
                squares, total = squares + (before - result) * share**2, total + (before - result) * share
        success, size = won / count, max(4, int(first - (first - 4) * tau(run)))
        if won:
            memory[turn], turn = (memory[turn] + (squares / total if total else 1.0)) / 2, (turn + 1) % 5
        kept = f.copy()
        kept[ranked(f)[size:]] = np.nan
        x, f = x[~np.isnan(kept)], f[~np.isnan(kept)]
        top, top_values = np.concatenate((top, queue[:won])), np.concatenate((top_values, queued[:won]))
        order = ranked(top_values)[:size]
        top, top_values = top[order], top_values[order]


METHODS = {
    "bka": bka,
    "enhanced-two": enhanced_two,
    "gbo": gbo,
    "hgdbo-dbo": hgdbo_dbo,
    "l-srtde": l_srtde,
    "lca": lca,
    "lgwo": lgwo,
    "qle-sca": qle_sca,
    "roa": roa,
    "run": run_,
    "woa": woa,
}
