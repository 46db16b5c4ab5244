import raymeta
from raymeta.cli.options import Address, Out, Seed, Workers
from raymeta.cli.summaries import print_fit


def command(out: Out = None, seed: Seed = 0, workers: Workers = None, address: Address = None) -> None:
    """Fit on a breast cancer table that ships with scikit-learn."""
    print_fit(raymeta.demo(out=out, seed=seed, workers=workers, address=address, progress=True))
