import raymeta
from raymeta.cli.options import Results


def command(results: Results) -> None:
    """Rebuild report.html and figures/ from a results folder."""
    print(raymeta.write_report(results))
