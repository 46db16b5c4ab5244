import ast
from typing import Annotated, Any

from typer import Option

import raymeta
from raymeta.cli.data_options import Data, flattened, reads_data
from raymeta.cli.options import Address, Out, Seed, Workers
from raymeta.cli.summaries import print_fit
from raymeta.engine.private_ray import starting_ray
from raymeta.errors import UserError


def _name(text: str) -> Any:
    return Option(metavar="NAME", help=text)


def _pairs(text: str) -> Any:
    return Option(metavar="NAME=VALUE", help=f"{text} Repeat for more.")


@reads_data()
def command(
    data: Data,
    max_features: Annotated[
        str, Option(metavar="N|all", help="The largest panel; all skips selection.")
    ] = "20",
    optimizer: Annotated[
        str | None, _name("Searches panels and settings, such as gwo:population=12.")
    ] = None,
    model: Annotated[
        str,
        _name(
            "auto, linear, trees, network or average; or logistic, ridge, cox, naive-bayes, random-forest, "
            "knn or svm."
        ),
    ] = "auto",
    evaluations: Annotated[int | None, Option(help="Candidate settings of the model in each fold.")] = None,
    folds: Annotated[
        str, Option(metavar="N|batch", help="Outer folds; batch holds out each --batch in turn.")
    ] = "5",
    repeats: Annotated[int, Option(help="Times to repeat the outer folds with another shuffle.")] = 1,
    permutations: Annotated[
        int, Option(help="Times to rerun everything on shuffled outcomes, for a p-value.")
    ] = 0,
    balance: Annotated[
        str, _name("For unequal classes: weights, none, adasyn, smote, over or under.")
    ] = "weights",
    sensitivity: Annotated[float | None, Option(help="With two classes, the sensitivity to aim at.")] = None,
    horizons: Annotated[
        list[float] | None,
        Option("--horizon", metavar="TIME", help="Predict survival at this time. Repeat for more."),
    ] = None,
    filter: Annotated[str | None, _name("Narrows the features before the search, such as limma.")] = None,
    fitness: Annotated[str | None, _name("Scores a panel, such as naive-bayes.")] = None,
    selector: Annotated[list[str] | None, _pairs("Set a parameter of PanelSelector.")] = None,
    weight_optimizer: Annotated[str | None, _name("Searches the network's starting weights.")] = None,
    device: Annotated[str | None, _name("Where networks train: cpu (default), cuda or auto.")] = None,
    classifier: Annotated[list[str] | None, _pairs("Fix a parameter of the model.")] = None,
    out: Out = None,
    seed: Seed = 0,
    workers: Workers = None,
    address: Address = None,
    **reading: Any,
) -> None:
    """Choose a panel and a model, and score both on held-out patients."""
    options: dict[str, Any] = flattened(locals()) | {
        "max_features": int(max_features) if max_features.isdecimal() else max_features.lower(),
        "folds": int(folds) if folds.lstrip("-").isdecimal() else folds.lower(),
        "selector": _parameters(selector),
        "classifier": _parameters(classifier),
    }
    with starting_ray(workers, address):  # the study takes seconds to import
        print_fit(raymeta.fit(**options, progress=True))


def _parameters(pairs: list[str] | None) -> dict[str, Any]:
    parameters = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise UserError(f"{pair!r} is not of the form NAME=VALUE, such as epochs=50.")
        try:
            parameters[name] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            parameters[name] = text
    return parameters
