"""Five classic engineering designs. Papers state each in several ways, and the best value depends on which.

A constraint is written as demand over capacity, minus one, so a violation is a share of its limit.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from raymeta.problems.problem import Problem

ROOT_2 = math.sqrt(2)
PLATE = 0.0625  # inches: a vessel's walls come in multiples of this
SOLVED = 1e-9  # as a share of the best known value, which is given to ten digits or more


def _limits(*ratios: np.ndarray) -> np.ndarray:
    return np.array(ratios).T - 1


def vessel_cost(x: np.ndarray) -> np.ndarray:
    shell, head, radius, length = x.T
    material = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    return material + shell**2 * (3.1661 * length + 19.84 * radius)


def vessel_limits(x: np.ndarray) -> np.ndarray:
    shell, head, radius, length = x.T
    volume = np.pi * radius**2 * (length + 4 / 3 * radius)
    return _limits(0.0193 * radius / shell, 0.00954 * radius / head, 1_296_000 / volume)


def spring_weight(x: np.ndarray) -> np.ndarray:
    wire, coil, turns = x.T
    return (turns + 2) * coil * wire**2


def spring_limits(x: np.ndarray) -> np.ndarray:
    wire, coil, turns = x.T
    with np.errstate(divide="ignore"):
        shear = coil * (4 * coil - wire) / (12566 * wire**3 * (coil - wire)) + 1 / (5108 * wire**2)
    deflection = 71785 * wire**4 / (coil**3 * turns)
    surge = coil**2 * turns / (140.45 * wire)
    return _limits(deflection, shear, surge, (wire + coil) / 1.5)


def beam_cost(x: np.ndarray) -> np.ndarray:
    weld, joint, height, width = x.T
    return 1.10471 * weld**2 * joint + 0.04811 * height * width * (14 + joint)


def beam_limits(x: np.ndarray) -> np.ndarray:
    weld, joint, height, width = x.T
    arm = np.hypot(joint, weld + height) / 2
    inertia = 2 * ROOT_2 * weld * joint * (joint**2 / 12 + (weld + height) ** 2 / 4)
    direct = 6000 / (ROOT_2 * weld * joint)
    twisting = 6000 * (14 + joint / 2) * arm / inertia
    shear = np.sqrt(direct**2 + direct * twisting * joint / arm + twisting**2)
    bending = 504_000 / (width * height**2)
    deflection = 2.1952 / (height**3 * width)
    buckling = 4.013 * 30e6 * height * width**3 * (1 - height * math.sqrt(0.625) / 28) / (196 * 6)
    return _limits(shear / 13_600, bending / 30_000, weld / width, deflection / 0.25, 6000 / buckling)


def reducer_weight(x: np.ndarray) -> np.ndarray:
    face, module, teeth, l1, l2, d1, d2 = x.T
    gears = 0.7854 * face * module**2 * (3.3333 * teeth**2 + 14.9334 * teeth - 43.0934)
    shafts = 7.4777 * (d1**3 + d2**3) + 0.7854 * (l1 * d1**2 + l2 * d2**2)
    return gears - 1.508 * face * (d1**2 + d2**2) + shafts


def reducer_limits(x: np.ndarray) -> np.ndarray:
    face, module, teeth, l1, l2, d1, d2 = x.T
    pitch = module * teeth
    return _limits(
        27 / (face * module * pitch),
        397.5 / (face * pitch**2),
        1.93 * l1**3 / (pitch * d1**4),
        1.93 * l2**3 / (pitch * d2**4),
        np.sqrt((745 * l1 / pitch) ** 2 + 16.9e6) / (110 * d1**3),
        np.sqrt((745 * l2 / pitch) ** 2 + 157.5e6) / (85 * d2**3),
        pitch / 40,
        5 * module / face,
        face / (12 * module),
        (1.5 * d1 + 1.9) / l1,
        (1.1 * d2 + 1.9) / l2,
    )


def truss_volume(x: np.ndarray) -> np.ndarray:
    return 100 * (2 * ROOT_2 * x[:, 0] + x[:, 1])


def truss_limits(x: np.ndarray) -> np.ndarray:
    outer, middle = x.T
    stiffness = ROOT_2 * outer**2 + 2 * outer * middle
    with np.errstate(divide="ignore", invalid="ignore"):  # a bar without area has no finite stress
        stresses = (ROOT_2 * outer + middle) / stiffness, middle / stiffness, 1 / (outer + ROOT_2 * middle)
    return np.fmin(_limits(*stresses), np.inf)


class Design(NamedTuple):
    cost: Callable[[np.ndarray], np.ndarray]
    limits: Callable[[np.ndarray], np.ndarray]
    bounds: list[tuple[float, float]]
    best: float
    formulation: str
    variables: tuple[str, ...]
    steps: dict[int, float] | None = None


DESIGNS = {
    "pressure-vessel": Design(
        vessel_cost,
        vessel_limits,
        [(PLATE, 99 * PLATE)] * 2 + [(10, 200)] * 2,
        6059.714335048,
        "Both thicknesses are multiples of 0.0625, and the length is at most 200",
        ("shell thickness", "head thickness", "radius", "length"),
        {0: PLATE, 1: PLATE},
    ),
    "spring": Design(
        spring_weight,
        spring_limits,
        [(0.05, 2), (0.25, 1.3), (2, 15)],
        0.012665232788,
        "Tension and compression spring, with a continuous number of coils",
        ("wire diameter", "coil diameter", "coils"),
    ),
    "welded-beam": Design(
        beam_cost,
        beam_limits,
        [(0.125, 2), (0.1, 10), (0.1, 10), (0.1, 2)],
        1.7248523086,
        "Polar moment 2 sqrt(2) h l (l^2/12 + (h + t)^2/4), and deflection 2.1952/(t^3 b)",
        ("weld h", "length l", "height t", "width b"),
    ),
    "speed-reducer": Design(
        reducer_weight,
        reducer_limits,
        [(2.6, 3.6), (0.7, 0.8), (17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)],
        2994.4710661,
        "A whole number of teeth, both shafts 7.3 to 8.3 long, and the constants 7.4777 and 16.9e6",
        ("face width", "module", "teeth", "length 1", "length 2", "diameter 1", "diameter 2"),
        {2: 1},
    ),
    "three-bar-truss": Design(
        truss_volume,
        truss_limits,
        [(0, 1)] * 2,
        263.89584338,
        "Length 100, a load equal to the allowed stress, and areas from 0 to 1",
        ("outer area", "middle area"),
    ),
}


def design_problem(name: str) -> Problem:
    design = DESIGNS[name]
    problem = Problem(
        design.cost,
        design.bounds,
        name=name,
        optimum=design.best,
        tolerance=SOLVED * design.best,
        constraints=design.limits,
        steps=design.steps,
    )
    problem.formulation = f"{design.formulation}. The best known value is {design.best}."
    problem.variable_names = design.variables
    return problem
