"""Where releases up to 0.5.0 kept `MetaSearch`, and so the first of our names in their pickled Tuners."""

from typing import NoReturn

from raymeta.errors import UserError


def __getattr__(name: str) -> NoReturn:
    if name != "MetaSearch":
        raise AttributeError(name)
    raise UserError(
        "This Tune experiment was started by raymeta 0.5.0 or earlier, which Tuner.restore cannot resume. "
        "To go on from its results, call restore_from_dir(path) on a new raymeta.tune.MetaSearch, and give "
        "that to a new Tuner. `raymeta report PATH --out study` shows them."
    )
