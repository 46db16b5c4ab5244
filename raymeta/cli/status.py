import raymeta
from raymeta.cli.options import Results


def command(results: Results) -> None:
    """Show how far a study is."""
    print(raymeta.status(results))
