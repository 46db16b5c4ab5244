"""How often labels from a second file reach the wrong samples, over simulated ways of saving both files."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Row
from raymeta.data import DataOptions, load_dataset
from raymeta.errors import UserError

NAMES = ["id", "sample_id", "Sample", "patient", "Group", "tube", "RID"]
SPELLINGS = ["{}", "{}", "{}", "bam/{}.sorted.bam", "Study7_{}", "{}.CEL.gz"]


def simulate(rng: np.random.Generator) -> tuple[str, str, np.ndarray]:
    """A data file, a labels file and the true labels. `who` is a sample's number and a half.

    Both files have the IDs, and each has its own order and rows; or one lacks them, and both have the same.
    """
    count = int(rng.integers(20, 80))
    order = np.arange(count)
    schemes = [order, order + 1, order + 101, 3 * order + 1, 7919 * order + 2_000_003]
    ids = [*schemes, [f"S{row + 1:02d}" for row in order], [f"{row // 2}_{'TN'[row % 2]}" for row in order]]
    ids = ids[rng.integers(len(ids))]
    truth = rng.integers(2, size=count)
    data = pd.DataFrame({"who": order + 0.5, "a": rng.normal(size=count), "b": rng.normal(size=count)})
    frames, lacking, texts = [data, pd.DataFrame({"label": truth})], rng.integers(-4, 2), []
    rows, name = order, rng.choice(NAMES)
    for number, frame in enumerate(frames):
        if lacking < 0 or not number:
            rows = rng.permutation(count)[: count - rng.choice([0, 0, 1, 5])]
            rows = rows if rng.random() < 0.5 else np.sort(rows)
        if number != lacking:
            spelling = "{}" if number else rng.choice(SPELLINGS)
            name = name if rng.random() < 0.6 else rng.choice(NAMES)
            frame.insert(0, name, [spelling.format(each) for each in ids])
        frame = frame.iloc[rows]
        frame = frame.reset_index(drop=True) if rng.random() < 0.6 else frame
        texts.append(frame.set_axis(frame.index + rng.integers(2)).to_csv(index=rng.random() < 0.5))
    return texts[0], texts[1], truth


def outcome(folder: Path, seed: int) -> str:
    data, labels, truth = simulate(np.random.default_rng(seed))
    (folder / "data.csv").write_text(data)
    (folder / "labels.csv").write_text(labels)
    try:
        dataset = load_dataset(folder / "data.csv", DataOptions(labels=folder / "labels.csv", target="label"))
    except UserError:
        return "refused"
    who = dataset.values[:, dataset.names.index("who")].astype(int)
    return "right" if (dataset.labels == truth[who]).all() else "wrong"


def measure(quick: bool) -> Iterator[Row]:
    seeds = range(10_000, 10_030 if quick else 11_000)
    with tempfile.TemporaryDirectory() as scratch:
        found = Counter(outcome(Path(scratch), seed) for seed in seeds)
    quality = f"{found['right']} right, {found['refused']} refused"
    yield Row(
        f"Joining {len(seeds):,} simulated pairs of files",
        found["wrong"],
        "wrong",
        target="0",
        quality=quality,
    )
