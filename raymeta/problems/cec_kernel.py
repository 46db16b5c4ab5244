"""The compiled CEC arithmetic. Each point has a lane to itself, so no value depends on its batch."""

import math
from typing import Any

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
from raymeta.kernels.emitting import DOUBLES, Value, emit_call, instruction
from raymeta.problems.cec_suites import Base

BASE, START, STOP, ROTATED, FACTOR, SIGMA, OFFSET = range(7)  # the columns of a table of terms

# Taylor coefficients of sin(pi r) / r in r^2, highest first: exact to rounding for |r| <= 1/2.
SINE = tuple((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(10, -1, -1))
PER_PI = 1 / math.pi


@instruction(DOUBLES(DOUBLES, DOUBLES))
def power(builder: Any, x: Value, exponent: Value) -> Value:
    return emit_call(builder, f"llvm.pow.v{WIDTH}f64", DOUBLES.vector, x, exponent)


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
def levy(z: np.ndarray, origin: float) -> Doubles:
    """Levy's function, whose minimum has every coordinate at `origin`."""
    total = square(sin_pi((row(z, 0) - origin) / 4))
    for j in range(len(z) - 1):
        v = (row(z, j) - origin) / 4
        total += v * v * (1 + 10 * square(sin_pi(v + PER_PI)))
    v = (row(z, len(z) - 1) - origin) / 4
    return total + v * v * (1 + square(sin_pi(2 * v)))


@kernel
def katsuura_term(z: Doubles) -> Doubles:
    total, scaled, weight = splat(0), 0.05 * z, 1.0
    for _ in range(32):
        scaled, weight = scaled + scaled, weight / 2
        total += absolute(scaled - rint(scaled)) * weight
    return total


@kernel
def weierstrass_term(z: Doubles) -> Doubles:
    """W(a) - W(0) = sum 2 sin^2(pi 3^p a) / 2^p. Cubing cos + i sin triples the angle."""
    total, sine, cosine, weight = splat(0), sin_pi(0.005 * z), sin_pi(0.005 * z + 0.5), 2.0
    for _ in range(21):
        sines, cosines = sine * sine, cosine * cosine
        total += weight * sines
        sine, cosine, weight = sine * (3 * cosines - sines), cosine * (cosines - 3 * sines), weight / 2
    return total


@kernel
def base_value(base: int, z: np.ndarray) -> Doubles:
    """One of the organisers' base functions at z (n, WIDTH), with its own scaling."""
    n = len(z)
    first = second = splat(0)
    if base in (Base.CIGAR, Base.DISCUS):
        for j in range(1, n):
            first += square(row(z, j))
        lead = row(z, 0)
        return lead * lead + 1e6 * first if base == Base.CIGAR else 1e6 * lead * lead + first
    if base == Base.ELLIPSOID:
        weight, growth = 1.0, 1e6 ** (1 / (n - 1))
        for j in range(n):
            first += weight * row(z, j) * row(z, j)
            weight *= growth
        return first
    if base == Base.ACKLEY:
        for j in range(n):
            first += square(row(z, j))
            second += one_minus_cos(row(z, j))
        return 20 * (1 - exp(-0.2 * sqrt(first / n))) + math.e * (1 - exp(-1 * second / n))
    if base == Base.GRIEWANK:
        product = splat(1)
        for j in range(n):
            first += square(row(z, j))
            product *= 1 - one_minus_cos(3 * PER_PI * row(z, j) / math.sqrt(j + 1))
        return 1 + 36 * first / 4000 - product
    if base == Base.RASTRIGIN:
        for j in range(n):
            v = 0.0512 * row(z, j)
            first += v * v + 10 * one_minus_cos(v)
        return first
    if base == Base.ROSENBROCK:
        for j in range(n - 1):
            v = 0.02048 * row(z, j) + 1
            first += 100 * square(v * v - (0.02048 * row(z, j + 1) + 1)) + square(v - 1)
        return first
    if base == Base.GRIEWANK_ROSENBROCK:
        for j in range(n):
            v = 0.05 * row(z, (j or n) - 1) + 1
            t = 100 * square(v * v - (0.05 * row(z, j) + 1)) + square(v - 1)
            first += t * t / 4000 + one_minus_cos(0.5 * PER_PI * t)
        return first
    if base == Base.SCHAFFER:
        for j in range(n):
            q = square(row(z, (j or n) - 1)) + square(row(z, j))
            first += 0.5 + (square(sin_pi(sqrt(q) * PER_PI)) - 0.5) / square(1 + 0.001 * q)
        return first
    if base == Base.SCHWEFEL:
        for j in range(n):
            gain, outside = schwefel_term(row(z, j))
            first += 418.9828872724338 - gain
            second += outside
        return first + second / (1e4 * n)
    if base == Base.POWERS:
        for j in range(n):
            first += power(absolute(row(z, j)), j + 1)
        return first
    if base == Base.ZAKHAROV:
        for j in range(n):
            first += square(row(z, j))
            second += 0.5 * (j + 1) * row(z, j)
        return first + square(second) + square(square(second))
    if base in (Base.LEVY17, Base.LEVY22):
        return levy(z, 1.0 if base == Base.LEVY17 else 0.0)
    if base == Base.SCHAFFER7:
        for j in range(n - 1):
            root = sqrt(sqrt(square(row(z, j)) + square(row(z, j + 1))))
            first += root * (1 + square(sin_pi(50 * PER_PI * power(root, 0.4))))
        return square(first / (n - 1))
    if base == Base.KATSUURA:
        product = splat(1)
        for j in range(n):
            product *= 1 + (j + 1) * katsuura_term(row(z, j))
        return 10 / n**2 * (power(product, 10 / n**1.2) - 1)
    if base == Base.WEIERSTRASS:
        for j in range(n):
            first += weierstrass_term(row(z, j))
        return first
    for j in range(n):
        v = 0.05 * row(z, j) - 1
        first += v * v
        second += v
    ridge = sqrt(absolute(first - n)) if base == Base.HAPPYCAT else absolute(first * first - second * second)
    return sqrt(ridge) + (first / 2 + second) / n + 0.5


@kernel
def lunacek(y: np.ndarray, signs: np.ndarray, turned: np.ndarray, scale: float) -> Doubles:
    """Lunacek's bi-Rastrigin. Its two funnels see y, and its ripples `scale` times `turned`."""
    n = len(y)
    s = 1 - 1 / (2 * math.sqrt(n + 20) - 8.2)
    apart = 2.5 + math.sqrt(5.25 / s)
    near = far = ripple = splat(0)
    for j in range(n):
        u = math.copysign(0.2, signs[j]) * row(y, j)
        near += u * u
        far += square(u + apart)
        ripple += one_minus_cos(scale * row(turned, j))
    return where_greater(n + s * far, near, near, n + s * far) + 10 * ripple


@kernel
def shift(x: np.ndarray, origin: np.ndarray, moved: np.ndarray) -> Doubles:
    """Write x - o to `moved`, and return its squared length."""
    squared = splat(0)
    for j in range(len(x)):
        offset = row(x, j) - origin[j]
        set_row(moved, j, offset)
        squared += offset * offset
    return squared


@kernel
def rotate(moved: np.ndarray, matrix: np.ndarray, z: np.ndarray) -> None:
    """Write the product to z. Five rows share each load; the dimension is a multiple of 5, or else 2."""
    dim = len(moved)
    if dim == 2:
        for i in range(2):
            set_row(z, i, matrix[i, 0] * row(moved, 0) + matrix[i, 1] * row(moved, 1))
    for i in range(0, dim - 4, 5):
        a = b = c = d = e = splat(0)
        for j in range(dim):
            offset = row(moved, j)
            a += matrix[i, j] * offset
            b += matrix[i + 1, j] * offset
            c += matrix[i + 2, j] * offset
            d += matrix[i + 3, j] * offset
            e += matrix[i + 4, j] * offset
        for k, total in enumerate((a, b, c, d, e)):
            set_row(z, i + k, total)


@kernel
def combine(frames: np.ndarray, terms: np.ndarray, work: np.ndarray) -> Doubles:
    """The value without its bias at work[0], which is (dim, WIDTH). The rest of `work` is overwritten."""
    x, moved, turned = work[0], work[1], work[2]
    dim, component = len(x), 0
    value = total = weighted = weights = squared = splat(0)
    for i in range(len(terms)):
        base, start, stop = int(terms[i, BASE]), int(terms[i, START]), int(terms[i, STOP])
        if start == 0:
            squared, value = shift(x, frames[component, dim], moved), splat(0)
            if terms[i, ROTATED]:
                rotate(moved, frames[component], turned)
        z = turned if terms[i, ROTATED] else moved
        # In a hybrid, the organisers' Schaffer F7 reads the first coordinates instead of its own.
        own = z[: stop - start] if base == Base.SCHAFFER7 else z[start:stop]
        if base == Base.LUNACEK:
            whole = len(own) == dim
            value += lunacek(moved if whole else own, frames[component, dim], own, 1.0 if whole else 0.2)
        else:
            value += base_value(base, own)
        if stop == dim and len(frames) > 1:
            value = terms[i, FACTOR] * value + terms[i, OFFSET]
            spread = 2 * dim * terms[i, SIGMA] ** 2
            weight = where_greater(squared, 0, exp(squared / -spread) / sqrt(squared), 1e99)
            total, weighted, weights = total + value, weighted + weight * value, weights + weight
            component += 1
    return where_greater(weights, 0, weighted / weights, total / component) if component else value


@entry_point
def evaluate(frames: np.ndarray, terms: np.ndarray, bias: float, points: np.ndarray) -> np.ndarray:
    """Values (n,) at points (n, dim).

    frames (components, dim + 1, dim) holds each rotation and shift. The terms of a component add up, and
    their coordinates run from 0 to dim. Several components are blended by distance.
    """
    count, dim = points.shape
    values, work = np.empty(count), np.zeros((3, dim, WIDTH))
    x, z = work[0], work[1]
    for start in range(0, count, WIDTH):
        lanes = min(WIDTH, count - start)
        for lane in range(lanes):
            for j in range(dim):
                x[j, lane] = points[start + lane, j]
        set_row(z, 0, combine(frames, terms, work) + bias)
        for lane in range(lanes):
            values[start + lane] = z[0, lane]
    return values


# Loaded now, so that no run is timed with it. Writable arrays match these types too.
_FRAMES, _MATRIX = (types.Array(types.float64, each, "C", readonly=True) for each in (3, 2))
evaluate.compile((_FRAMES, _MATRIX, types.float64, _MATRIX))
evaluate.disable_compile()
