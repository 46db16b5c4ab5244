import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).resolve().parents[1]


def test_a_wheel_holds_every_file_and_runs_from_another_folder(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = set(wheel.namelist())
    files = (file for file in (ROOT / "raymeta").rglob("*.*") if "__pycache__" not in file.parts)
    assert {file.relative_to(ROOT).as_posix() for file in files} <= packed
    code = "import raymeta.cli; print(raymeta.__file__); raymeta.cli.main(['list'])"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert printed.startswith(str(tmp_path)) and "ahala" in printed
