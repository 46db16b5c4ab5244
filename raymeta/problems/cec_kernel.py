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


# The organisers' base functions, each at z (n, WIDTH) and with its own scaling.


@kernel
def sum_of_squares(z: np.ndarray) -> Doubles:
    total = splat(0)
    for j in range(len(z)):
        total += square(row(z, j))
    return total


@kernel
def cigar(z: np.ndarray) -> Doubles:
    return square(row(z, 0)) + 1e6 * sum_of_squares(z[1:])


@kernel
def discus(z: np.ndarray) -> Doubles:
    return 1e6 * row(z, 0) * row(z, 0) + sum_of_squares(z[1:])


@kernel
def ellipsoid(z: np.ndarray) -> Doubles:
    total = splat(0)
    weight = 1.0
    growth = 1e6 ** (1 / (len(z) - 1))
    for j in range(len(z)):
        total += weight * row(z, j) * row(z, j)
        weight *= growth
    return total


@kernel
def ackley(z: np.ndarray) -> Doubles:
    n = len(z)
    ripple = splat(0)
    for j in range(n):
        ripple += one_minus_cos(row(z, j))
    return 20 * (1 - exp(-0.2 * sqrt(sum_of_squares(z) / n))) + math.e * (1 - exp(-1 * ripple / n))


@kernel
def griewank(z: np.ndarray) -> Doubles:
    product = splat(1)
    for j in range(len(z)):
        product *= 1 - one_minus_cos(3 * PER_PI * row(z, j) / math.sqrt(j + 1))
    return 1 + 36 * sum_of_squares(z) / 4000 - product


@kernel
def rastrigin(z: np.ndarray) -> Doubles:
    total = splat(0)
    for j in range(len(z)):
        v = 0.0512 * row(z, j)
        total += v * v + 10 * one_minus_cos(v)
    return total


@kernel
def rosenbrock_term(v: Doubles, following: Doubles) -> Doubles:
    return 100 * square(v * v - following) + square(v - 1)


@kernel
def rosenbrock(z: np.ndarray) -> Doubles:
    total = splat(0)
    for j in range(len(z) - 1):
        total += rosenbrock_term(0.02048 * row(z, j) + 1, 0.02048 * row(z, j + 1) + 1)
    return total


@kernel
def before(z: np.ndarray, j: int) -> Doubles:
    """The coordinate before j, in a ring."""
    return row(z, j - 1 if j else len(z) - 1)


@kernel
def griewank_rosenbrock(z: np.ndarray) -> Doubles:
    total = splat(0)
    for j in range(len(z)):
        t = rosenbrock_term(0.05 * before(z, j) + 1, 0.05 * row(z, j) + 1)
        total += t * t / 4000 + one_minus_cos(0.5 * PER_PI * t)
    return total


@kernel
def schaffer(z: np.ndarray) -> Doubles:
    total = splat(0)
    for j in range(len(z)):
        q = square(before(z, j)) + square(row(z, j))
        total += 0.5 + (square(sin_pi(sqrt(q) * PER_PI)) - 0.5) / square(1 + 0.001 * q)
    return total


@kernel
def schaffer7(z: np.ndarray) -> Doubles:
    total = splat(0)
    for j in range(len(z) - 1):
        root = sqrt(sqrt(square(row(z, j)) + square(row(z, j + 1))))
        total += root * (1 + square(sin_pi(50 * PER_PI * power(root, 0.4))))
    return square(total / (len(z) - 1))


@kernel
def schwefel(z: np.ndarray) -> Doubles:
    """Past its own range of 500, a coordinate is mirrored back, and its distance is penalised."""
    total = penalty = splat(0)
    for j in range(len(z)):
        v = 10 * row(z, j) + 420.9687462275036
        size = absolute(v)
        inside = where_greater(size, 500, 500 - (size - 500 * floor(size / 500)), size)
        total += 418.9828872724338 - copysign(inside, v) * sin_pi(sqrt(absolute(inside)) * PER_PI)
        penalty += square(where_greater(size, 500, size - 500, 0))
    return total + penalty / (1e4 * len(z))


@kernel
def powers(z: np.ndarray) -> Doubles:
    total = splat(0)
    for j in range(len(z)):
        total += power(absolute(row(z, j)), j + 1)
    return total


@kernel
def zakharov(z: np.ndarray) -> Doubles:
    tilt = splat(0)
    for j in range(len(z)):
        tilt += 0.5 * (j + 1) * row(z, j)
    return sum_of_squares(z) + square(tilt) + square(square(tilt))


@kernel
def levy(z: np.ndarray, origin: float) -> Doubles:
    """Its minimum has every coordinate at `origin`."""
    total = square(sin_pi((row(z, 0) - origin) / 4))
    for j in range(len(z) - 1):
        v = (row(z, j) - origin) / 4
        total += v * v * (1 + 10 * square(sin_pi(v + PER_PI)))
    v = (row(z, len(z) - 1) - origin) / 4
    return total + v * v * (1 + square(sin_pi(2 * v)))


@kernel
def katsuura(z: np.ndarray) -> Doubles:
    n = len(z)
    product = splat(1)
    for j in range(n):
        teeth = splat(0)
        scaled = 0.05 * row(z, j)
        weight = 1.0
        for _ in range(32):
            scaled = scaled + scaled
            weight /= 2
            teeth += absolute(scaled - rint(scaled)) * weight
        product *= 1 + (j + 1) * teeth
    return 10 / n**2 * (power(product, 10 / n**1.2) - 1)


@kernel
def weierstrass(z: np.ndarray) -> Doubles:
    """For each coordinate, W(a) - W(0) = sum 2 sin^2(pi 3^p a) / 2^p."""
    total = splat(0)
    for j in range(len(z)):
        waves = splat(0)
        sine = sin_pi(0.005 * row(z, j))
        cosine = sin_pi(0.005 * row(z, j) + 0.5)
        weight = 2.0
        for _ in range(21):
            sines, cosines = square(sine), square(cosine)
            waves += weight * sines
            sine = sine * (3 * cosines - sines)  # cubing cos + i sin triples the angle
            cosine = cosine * (cosines - 3 * sines)
            weight /= 2
        total += waves
    return total


@kernel
def happycat_or_hgbat(z: np.ndarray, is_happycat: bool) -> Doubles:
    """The two differ only in their ridge."""
    n = len(z)
    squares = total = splat(0)
    for j in range(n):
        v = 0.05 * row(z, j) - 1
        squares += v * v
        total += v
    ridge = sqrt(absolute(squares - n)) if is_happycat else absolute(square(squares) - square(total))
    return sqrt(ridge) + (squares / 2 + total) / n + 0.5


@kernel
def base_value(base: int, z: np.ndarray) -> Doubles:
    """Any but Lunacek's, which needs more than z. Compiled code cannot look a function up in a table."""
    if base == Base.CIGAR:
        return cigar(z)
    if base == Base.DISCUS:
        return discus(z)
    if base == Base.ELLIPSOID:
        return ellipsoid(z)
    if base == Base.ACKLEY:
        return ackley(z)
    if base == Base.GRIEWANK:
        return griewank(z)
    if base == Base.RASTRIGIN:
        return rastrigin(z)
    if base == Base.ROSENBROCK:
        return rosenbrock(z)
    if base == Base.GRIEWANK_ROSENBROCK:
        return griewank_rosenbrock(z)
    if base == Base.SCHAFFER:
        return schaffer(z)
    if base == Base.SCHAFFER7:
        return schaffer7(z)
    if base == Base.SCHWEFEL:
        return schwefel(z)
    if base == Base.POWERS:
        return powers(z)
    if base == Base.ZAKHAROV:
        return zakharov(z)
    if base == Base.KATSUURA:
        return katsuura(z)
    if base == Base.WEIERSTRASS:
        return weierstrass(z)
    if base in (Base.LEVY17, Base.LEVY22):
        return levy(z, 1.0 if base == Base.LEVY17 else 0.0)
    return happycat_or_hgbat(z, base == Base.HAPPYCAT)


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
    dim = len(x)
    component = 0
    value = total = weighted = weights = squared = splat(0)
    for i in range(len(terms)):
        base, start, stop = int(terms[i, BASE]), int(terms[i, START]), int(terms[i, STOP])
        if start == 0:  # a component begins
            squared = shift(x, frames[component, dim], moved)
            value = splat(0)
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
        if stop == dim and len(frames) > 1:  # a component of a composition ends
            value = terms[i, FACTOR] * value + terms[i, OFFSET]
            spread = 2 * dim * terms[i, SIGMA] ** 2
            weight = where_greater(squared, 0, exp(squared / -spread) / sqrt(squared), 1e99)
            total += value
            weighted += weight * value
            weights += weight
            component += 1
    if not component:
        return value
    return where_greater(weights, 0, weighted / weights, total / component)  # far from all, they count alike


@entry_point
def evaluate(frames: np.ndarray, terms: np.ndarray, bias: float, points: np.ndarray) -> np.ndarray:
    """Values (n,) at points (n, dim).

    frames (components, dim + 1, dim) holds each rotation and shift. The terms of a component add up, and
    their coordinates run from 0 to dim. Several components are blended by distance.
    """
    count, dim = points.shape
    values = np.empty(count)
    work = np.zeros((3, dim, WIDTH))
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
