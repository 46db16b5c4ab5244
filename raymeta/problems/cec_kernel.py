"""The compiled CEC2021 arithmetic. Each point has a lane to itself, so no value depends on its batch."""

import math

import numpy as np
from numba import types

from raymeta.kernels.compiling import entry_point, kernel
from raymeta.kernels.doubles import (
    WIDTH,
    Doubles,
    absolute,
    copysign,
    exp,
    floor,
    rint,
    row,
    set_row,
    splat,
    sqrt,
    where_greater,
)

(
    CIGAR,
    DISCUS,
    ELLIPSOID,
    ACKLEY,
    GRIEWANK,
    RASTRIGIN,
    ROSENBROCK,
    GRIEWANK_ROSENBROCK,
    SCHAFFER,
    HAPPYCAT,
    HGBAT,
    SCHWEFEL,
    LUNACEK,
) = range(13)

# Taylor coefficients of sin(pi r) / r in r^2, highest first: exact to rounding for |r| <= 1/2.
SINE = tuple((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(10, -1, -1))
PER_PI = 1 / math.pi


@kernel
def square(x: Doubles) -> Doubles:
    return x * x


@kernel
def sin_pi(t: Doubles) -> Doubles:
    """sin(pi t), without the branches and the call that make the C library's sine the bottleneck."""
    whole = rint(t)
    r = t - whole
    total = splat(0)
    for coefficient in SINE:
        total = total * (r * r) + coefficient
    odd = whole - 2 * floor(whole * 0.5)
    return total * r * (1 - 2 * odd)


@kernel
def one_minus_cos(turns: Doubles) -> Doubles:
    """1 - cos(2 pi turns)."""
    sine = sin_pi(turns)
    return 2 * sine * sine


@kernel
def schwefel_term(z: Doubles) -> tuple[Doubles, Doubles]:
    """What a coordinate gains, and its squared distance outside the function's own range."""
    v = 10 * z + 420.9687462275036
    size = absolute(v)
    w = where_greater(size, 500, 500 - (size - 500 * floor(size / 500)), size)
    outside = where_greater(size, 500, size - 500, 0)
    return copysign(w, v) * sin_pi(sqrt(absolute(w)) * PER_PI), outside * outside


@kernel
def base_value(base: int, z: np.ndarray) -> Doubles:
    """One of the organisers' base functions at z (n, WIDTH), with its own scaling."""
    n = len(z)
    first = second = splat(0)
    if base in (CIGAR, DISCUS):
        for j in range(1, n):
            first += square(row(z, j))
        lead = row(z, 0)
        return lead * lead + 1e6 * first if base == CIGAR else 1e6 * lead * lead + first
    if base == ELLIPSOID:
        weight, growth = 1.0, 1e6 ** (1 / (n - 1))
        for j in range(n):
            first += weight * row(z, j) * row(z, j)
            weight *= growth
        return first
    if base == ACKLEY:
        for j in range(n):
            first += square(row(z, j))
            second += one_minus_cos(row(z, j))
        return 20 * (1 - exp(-0.2 * sqrt(first / n))) + math.e * (1 - exp(-1 * second / n))
    if base == GRIEWANK:
        product = splat(1)
        for j in range(n):
            first += square(row(z, j))
            product *= 1 - one_minus_cos(3 * PER_PI * row(z, j) / math.sqrt(j + 1))
        return 1 + 36 * first / 4000 - product
    if base == RASTRIGIN:
        for j in range(n):
            v = 0.0512 * row(z, j)
            first += v * v + 10 * one_minus_cos(v)
        return first
    if base == ROSENBROCK:
        for j in range(n - 1):
            v = 0.02048 * row(z, j) + 1
            first += 100 * square(v * v - (0.02048 * row(z, j + 1) + 1)) + square(v - 1)
        return first
    if base == GRIEWANK_ROSENBROCK:
        for j in range(n):
            v = 0.05 * row(z, (j or n) - 1) + 1
            t = 100 * square(v * v - (0.05 * row(z, j) + 1)) + square(v - 1)
            first += t * t / 4000 + one_minus_cos(0.5 * PER_PI * t)
        return first
    if base == SCHAFFER:
        for j in range(n):
            q = square(row(z, (j or n) - 1)) + square(row(z, j))
            first += 0.5 + (square(sin_pi(sqrt(q) * PER_PI)) - 0.5) / square(1 + 0.001 * q)
        return first
    if base == SCHWEFEL:
        for j in range(n):
            gain, outside = schwefel_term(row(z, j))
            first += 418.9828872724338 - gain
            second += outside
        return first + second / (1e4 * n)
    for j in range(n):
        v = 0.05 * row(z, j) - 1
        first += v * v
        second += v
    ridge = sqrt(absolute(first - n)) if base == HAPPYCAT else absolute(first * first - second * second)
    return sqrt(ridge) + (first / 2 + second) / n + 0.5


@kernel
def lunacek(x: np.ndarray, shift: np.ndarray, z: np.ndarray) -> Doubles:
    """Lunacek's bi-Rastrigin, whose two funnels are not rotated. z is its rotated argument."""
    n = len(x)
    s = 1 - 1 / (2 * math.sqrt(n + 20) - 8.2)
    apart = 2.5 + math.sqrt(5.25 / s)
    near = far = ripple = splat(0)
    for j in range(n):
        u = math.copysign(0.2, shift[j]) * (row(x, j) - shift[j])
        near += u * u
        far += square(u + apart)
        ripple += one_minus_cos(row(z, j))
    return where_greater(n + s * far, near, near, n + s * far) + 10 * ripple


@kernel
def rotate(x: np.ndarray, frame: np.ndarray, z: np.ndarray) -> Doubles:
    """Write M (x - o) to z and return |x - o|^2. frame is (dim + 1, dim): M's rows, then o."""
    dim = len(x)
    squared = splat(0)
    for j in range(dim):
        squared += square(row(x, j) - frame[dim, j])
    for i in range(0, dim, 2):  # two rows share each offset; dim is even
        upper = lower = splat(0)
        for j in range(dim):
            offset = row(x, j) - frame[dim, j]
            upper += frame[i, j] * offset
            lower += frame[i + 1, j] * offset
        set_row(z, i, upper)
        set_row(z, i + 1, lower)
    return squared


@kernel
def combine(frames: np.ndarray, parts: np.ndarray, x: np.ndarray, z: np.ndarray) -> Doubles:
    """The sum or the blend of the terms at x (dim, WIDTH). z is as large, and is overwritten."""
    dim, blended = len(x), len(frames) > 1
    total = weighted = weights = squared = splat(0)
    for i in range(len(parts)):
        if blended or i == 0:
            squared = rotate(x, frames[i], z)
        base = int(parts[i, 0])
        if base == LUNACEK:
            term = lunacek(x, frames[0, dim], z)
        else:
            term = parts[i, 3] * base_value(base, z[int(parts[i, 1]) : int(parts[i, 2])])
        if blended:
            term += 100 * i
            spread = 200 * dim * (i + 1) ** 2
            weight = where_greater(squared, 0, exp(squared / -spread) / sqrt(squared), 1e99)
            weighted += weight * term
            weights += weight
        total += term
    return where_greater(weights, 0, weighted / weights, total / len(parts)) if blended else total


@entry_point
def evaluate(frames: np.ndarray, parts: np.ndarray, bias: float, points: np.ndarray) -> np.ndarray:
    """Values (n,) at points (n, dim).

    frames (components, dim + 1, dim) holds each rotation and shift, and parts (p, 4) each term's base
    function, first and last-plus-one coordinate, and factor. With one frame the terms add up; with more,
    term i is taken in frame i and they are blended by distance.
    """
    count, dim = points.shape
    values, work = np.empty(count), np.zeros((2, dim, WIDTH))
    x, z = work[0], work[1]
    for start in range(0, count, WIDTH):
        lanes = min(WIDTH, count - start)
        for lane in range(lanes):
            for j in range(dim):
                x[j, lane] = points[start + lane, j]
        set_row(z, 0, combine(frames, parts, x, z) + bias)
        for lane in range(lanes):
            values[start + lane] = z[0, lane]
    return values


# Loaded now, so that no run is timed with it. Writable arrays match these types too.
_FRAMES, _MATRIX = (types.Array(types.float64, each, "C", readonly=True) for each in (3, 2))
evaluate.compile((_FRAMES, _MATRIX, types.float64, _MATRIX))
evaluate.disable_compile()
