"""The compiled CEC2021 arithmetic. Points are evaluated one by one, so no value depends on its batch."""

import math

import numpy as np
from numba import njit, types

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

helper = njit(error_model="numpy")


@helper
def sin_pi(t: float) -> float:
    """sin(pi t), without the branches and the call that make the C library's sine the bottleneck."""
    whole = np.rint(t)
    r = t - whole
    total = 0.0
    for coefficient in SINE:
        total = total * (r * r) + coefficient
    odd = whole - 2 * np.floor(whole * 0.5)
    return total * r * (1 - 2 * odd)


@helper
def one_minus_cos(turns: float) -> float:
    """1 - cos(2 pi turns)."""
    sine = sin_pi(turns)
    return 2 * sine * sine


@helper
def schwefel_term(z: float) -> tuple[float, float]:
    """What a coordinate gains, and its squared distance outside the function's own range."""
    v = 10 * z + 420.9687462275036
    size = abs(v)
    w = size if size <= 500 else 500 - (size - 500 * np.floor(size / 500))
    outside = size - 500 if size > 500 else 0.0
    return math.copysign(w, v) * sin_pi(math.sqrt(abs(w)) * PER_PI), outside * outside


@helper
def base_value(base: int, z: np.ndarray) -> float:
    """One of the organisers' base functions at z (n,), with its own scaling."""
    n = len(z)
    first = second = 0.0
    if base in (CIGAR, DISCUS):
        for j in range(1, n):
            first += z[j] * z[j]
        return z[0] * z[0] + 1e6 * first if base == CIGAR else 1e6 * z[0] * z[0] + first
    if base == ELLIPSOID:
        weight, growth = 1.0, 1e6 ** (1 / (n - 1))
        for j in range(n):
            first += weight * z[j] * z[j]
            weight *= growth
        return first
    if base == ACKLEY:
        for j in range(n):
            first += z[j] * z[j]
            second += one_minus_cos(z[j])
        return 20 * (1 - math.exp(-0.2 * math.sqrt(first / n))) + math.e * (1 - math.exp(-second / n))
    if base == GRIEWANK:
        product = 1.0
        for j in range(n):
            first += z[j] * z[j]
            product *= 1 - one_minus_cos(3 * PER_PI * z[j] / math.sqrt(j + 1))
        return 1 + 36 * first / 4000 - product
    if base == RASTRIGIN:
        for j in range(n):
            v = 0.0512 * z[j]
            first += v * v + 10 * one_minus_cos(v)
        return first
    if base == ROSENBROCK:
        for j in range(n - 1):
            v = 0.02048 * z[j] + 1
            first += 100 * (v * v - (0.02048 * z[j + 1] + 1)) ** 2 + (v - 1) ** 2
        return first
    if base == GRIEWANK_ROSENBROCK:
        for j in range(n):
            v = 0.05 * z[j - 1] + 1
            t = 100 * (v * v - (0.05 * z[j] + 1)) ** 2 + (v - 1) ** 2
            first += t * t / 4000 + one_minus_cos(0.5 * PER_PI * t)
        return first
    if base == SCHAFFER:
        for j in range(n):
            q = z[j - 1] * z[j - 1] + z[j] * z[j]
            first += 0.5 + (sin_pi(math.sqrt(q) * PER_PI) ** 2 - 0.5) / (1 + 0.001 * q) ** 2
        return first
    if base == SCHWEFEL:
        for j in range(n):
            gain, outside = schwefel_term(z[j])
            first += 418.9828872724338 - gain
            second += outside
        return first + second / (1e4 * n)
    for j in range(n):
        v = 0.05 * z[j] - 1
        first += v * v
        second += v
    ridge = math.sqrt(abs(first - n)) if base == HAPPYCAT else abs(first * first - second * second)
    return math.sqrt(ridge) + (first / 2 + second) / n + 0.5


@helper
def lunacek(x: np.ndarray, shift: np.ndarray, z: np.ndarray) -> float:
    """Lunacek's bi-Rastrigin, whose two funnels are not rotated. z is its rotated argument."""
    n = len(x)
    s = 1 - 1 / (2 * math.sqrt(n + 20) - 8.2)
    apart = 2.5 + math.sqrt(5.25 / s)
    near = far = ripple = 0.0
    for j in range(n):
        u = math.copysign(0.2, shift[j]) * (x[j] - shift[j])
        near += u * u
        far += (u + apart) ** 2
        ripple += one_minus_cos(z[j])
    return (near if near < n + s * far else n + s * far) + 10 * ripple


@helper
def rotate(x: np.ndarray, frame: np.ndarray, z: np.ndarray) -> float:
    """Write M (x - o) to z and return |x - o|^2. frame is (dim + 1, dim): M's rows, then o."""
    dim = len(x)
    squared = 0.0
    for j in range(dim):
        squared += (x[j] - frame[dim, j]) ** 2
    for i in range(0, dim, 2):  # two rows share each offset; dim is even
        upper = lower = 0.0
        for j in range(dim):
            offset = x[j] - frame[dim, j]
            upper += frame[i, j] * offset
            lower += frame[i + 1, j] * offset
        z[i], z[i + 1] = upper, lower
    return squared


def read_only(dimensions: int) -> types.Array:
    """An argument type that writable arrays match too, so that one compilation serves both."""
    return types.Array(types.float64, dimensions, "C", readonly=True)


@njit((read_only(3), read_only(2), types.float64, read_only(2)), cache=True, error_model="numpy")
def evaluate(frames: np.ndarray, parts: np.ndarray, bias: float, points: np.ndarray) -> np.ndarray:
    """Values (n,) at points (n, dim).

    frames (components, dim + 1, dim) holds each rotation and shift, and parts (p, 4) each term's base
    function, first and last-plus-one coordinate, and factor. With one frame the terms add up; with more,
    term i is taken in frame i and they are blended by distance.
    """
    count, dim = points.shape
    values, z = np.empty(count), np.empty(dim)
    blended = len(frames) > 1
    for row in range(count):
        x = points[row]
        total = weighted = weights = squared = 0.0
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
                weight = math.exp(-squared / spread) / math.sqrt(squared) if squared > 0 else 1e99
                weighted += weight * term
                weights += weight
            total += term
        if blended:
            total = weighted / weights if weights > 0 else total / len(parts)
        values[row] = total + bias
    return values
