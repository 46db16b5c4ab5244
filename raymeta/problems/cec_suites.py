"""What the organisers' C code computes for CEC2017, CEC2021 and CEC2022, where their reports differ too."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

Base = IntEnum(
    "Base",
    "CIGAR DISCUS ELLIPSOID ACKLEY GRIEWANK RASTRIGIN ROSENBROCK GRIEWANK_ROSENBROCK SCHAFFER HAPPYCAT HGBAT "
    "SCHWEFEL POWERS ZAKHAROV LEVY17 LEVY22 SCHAFFER7 KATSUURA WEIERSTRASS LUNACEK",
)


class Component(NamedTuple):
    """A sum of base functions in one shifted frame. Those of a composition are blended by distance."""

    tenths: tuple[tuple[Base, int], ...]  # each base function, with its share of the coordinates
    rotated: bool = True
    factor: float = 1
    sigma: float = 0
    offset: float = 0

    @property
    def is_hybrid(self) -> bool:
        return len(self.tenths) > 1


Function = tuple[Component, ...]


def simple(base: str) -> Function:
    """A star marks a base function that is not rotated."""
    return (Component(((Base[base.rstrip("*").upper()], 10),), rotated=not base.endswith("*")),)


def hybrid(**tenths: int) -> Function:
    return (Component(tuple((Base[name.upper()], share) for name, share in tenths.items())),)


def composition(
    members: str | Sequence[Function],
    factors: Sequence[float],
    sigmas: Sequence[float] = (10, 20, 30, 40, 50, 60),
    offsets: Sequence[float] = (0, 100, 200, 300, 400, 500),
) -> Function:
    functions = map(simple, members.split()) if isinstance(members, str) else members
    return tuple(
        component._replace(factor=factors[i], sigma=sigmas[i], offset=offsets[i])
        for i, (component,) in enumerate(functions)
    )


_2017 = {
    1: simple("cigar"),
    2: simple("powers"),
    3: simple("zakharov"),
    4: simple("rosenbrock"),
    5: simple("rastrigin"),
    6: simple("schaffer7*"),
    7: simple("lunacek"),
    8: simple("rastrigin"),
    9: simple("levy17"),
    10: simple("schwefel"),
    11: hybrid(zakharov=2, rosenbrock=4, rastrigin=4),
    12: hybrid(ellipsoid=3, schwefel=3, cigar=4),
    13: hybrid(cigar=3, rosenbrock=3, lunacek=4),
    14: hybrid(ellipsoid=2, ackley=2, schaffer7=2, rastrigin=4),
    15: hybrid(cigar=2, hgbat=2, rastrigin=3, rosenbrock=3),
    16: hybrid(schaffer=2, hgbat=2, rosenbrock=3, schwefel=3),
    17: hybrid(katsuura=1, ackley=2, griewank_rosenbrock=2, schwefel=2, rastrigin=3),
    18: hybrid(ellipsoid=2, ackley=2, rastrigin=2, hgbat=2, discus=2),
    19: hybrid(cigar=2, rastrigin=2, griewank_rosenbrock=2, weierstrass=2, schaffer=2),
    20: hybrid(hgbat=1, katsuura=1, ackley=2, rastrigin=2, schwefel=2, schaffer7=2),
    21: composition("rosenbrock ellipsoid rastrigin", (1, 1e-6, 1)),
    22: composition("rastrigin griewank schwefel", (1, 10, 1)),
    23: composition("rosenbrock ackley schwefel rastrigin", (1, 10, 1, 1)),
    24: composition("ackley ellipsoid griewank rastrigin", (10, 1e-6, 10, 1)),
    25: composition("rastrigin happycat ackley discus rosenbrock", (10, 1, 10, 1e-6, 1)),
    26: composition(
        "schaffer schwefel griewank rosenbrock rastrigin", (5e-4, 1, 10, 1, 10), (10, 20, 20, 30, 40)
    ),
    27: composition("hgbat rastrigin schwefel cigar ellipsoid schaffer", (10, 10, 2.5, 1e-26, 1e-6, 5e-4)),
    28: composition("ackley griewank discus rosenbrock happycat schaffer", (10, 10, 1e-6, 1, 1, 5e-4)),
}
_2017[29] = composition([_2017[15], _2017[16], _2017[17]], (1, 1, 1), (10, 30, 50))
_2017[30] = composition([_2017[15], _2017[18], _2017[19]], (1, 1, 1), (10, 30, 50))

_2021 = [
    (100, simple("cigar")),
    (1100, simple("schwefel")),
    (700, simple("lunacek")),
    (1900, simple("griewank_rosenbrock")),
    (1700, hybrid(schwefel=3, rastrigin=3, ellipsoid=4)),
    (1600, _2017[16]),
    (2100, hybrid(schaffer=1, hgbat=2, rosenbrock=2, schwefel=2, ellipsoid=3)),
    (2200, _2017[22]),
    (2400, _2017[24]),
    (2500, _2017[25]),
]

_2022 = [
    (300, simple("zakharov")),
    (400, simple("rosenbrock")),
    (600, simple("schaffer7*")),
    (800, simple("rastrigin")),
    (900, simple("levy22")),
    (1800, hybrid(cigar=4, hgbat=4, rastrigin=2)),
    (2000, hybrid(hgbat=1, katsuura=2, ackley=2, rastrigin=2, schwefel=1, schaffer7=2)),
    (2200, hybrid(katsuura=3, happycat=2, griewank_rosenbrock=2, schwefel=1, ackley=2)),
    (
        2300,
        composition(
            "rosenbrock ellipsoid cigar discus ellipsoid*",
            (1, 1e-6, 1e-26, 1e-6, 1e-6),
            offsets=(0, 200, 300, 100, 400),
        ),
    ),
    (2400, composition("schwefel* rastrigin hgbat", (1, 1, 1), (20, 10, 10), (0, 200, 100))),
    (
        2600,
        composition(
            "schaffer schwefel griewank rosenbrock rastrigin",
            (5e-4, 1, 10, 1, 10),
            (20, 20, 30, 30, 20),
            (0, 200, 300, 400, 200),
        ),
    ),
    (
        2700,
        composition(
            "hgbat rastrigin schwefel cigar ellipsoid schaffer",
            (10, 10, 2.5, 1e-26, 1e-6, 5e-4),
            offsets=(0, 300, 500, 100, 400, 200),
        ),
    ),
]


class Suite(NamedTuple):
    functions: dict[int, tuple[float, Function]]  # by number: the bias, and the function
    dims: tuple[int, ...]  # those of the competition


SUITES = {
    "cec2017": Suite({number: (100 * number, each) for number, each in _2017.items()}, (10, 30, 50, 100)),
    "cec2021": Suite(dict(enumerate(_2021, 1)), (10, 20)),
    "cec2022": Suite(dict(enumerate(_2022, 1)), (10, 20)),
}
