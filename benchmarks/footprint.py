"""How much of raymeta a call passes through: files, functions and depth of stack.

Any release can run it: PYTHON benchmarks/footprint.py. Imports are left out, by making each call twice.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FrameType

from same_results import minimize_settings, patients

import raymeta

PACKAGE = str(Path(raymeta.__file__).parent)


def is_ours(code: CodeType) -> bool:
    return code.co_filename.startswith(PACKAGE)


def footprint(call: Callable[[], object]) -> str:
    entered: set[CodeType] = set()
    deepest = 0

    def on_call(frame: FrameType, event: str, argument: object) -> None:
        nonlocal deepest
        if not is_ours(frame.f_code):
            return
        entered.add(frame.f_code)
        depth, caller = 0, frame
        while caller is not None:
            depth += is_ours(caller.f_code)
            caller = caller.f_back
        deepest = max(deepest, depth)

    call()
    sys.settrace(on_call)
    try:
        call()
    finally:
        sys.settrace(None)
    files = {code.co_filename for code in entered}
    named = [code for code in entered if not code.co_name.startswith("<")]  # no comprehensions or lambdas
    return f"{len(files)} files, {len(entered)} functions ({len(named)} with a name), {deepest} deep"


def default_fit() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "patients.csv")
        patients("two").to_csv(file, index=False)
        raymeta.fit(file, "y", workers=1, out=Path(folder, "study"))


if __name__ == "__main__":
    print("fit:", footprint(default_fit))
    print("minimize by gp:", footprint(lambda: minimize_settings("gp")))
