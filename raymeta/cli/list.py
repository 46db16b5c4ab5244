"""raymeta list"""

RIVALS = {
    "mealpy": "mealpy:GWO.OriginalGWO",
    "nevergrad": "nevergrad:TwoPointsDE",
    "pycma": "pycma:ipop and pycma:bipop",
    "scipy": "scipy:differential_evolution, scipy:dual_annealing and scipy:L-BFGS-B",
}


def command() -> None:
    """List the optimizers, with their parameters, and the problems."""
    from raymeta import optimizers, problems
    from raymeta.studies.compare.benchmarks import TASKS

    print("Optimizers (set parameters as in ahala:population=50; your own is module:Class)")
    for name in optimizers.SPECIAL:
        print(f"  {name:<16} {optimizers.resolve(name).cls.__doc__}")
    for name, summary, parameters in optimizers.catalogue():
        print(f"  {name:<16} {summary}")
        print(f"  {'':<16}", *(f"{key}={value}" for key, value in parameters.items()))
    print("\nOptimizers of other libraries, which must be installed")
    for library, examples in RIVALS.items():
        print(f"  {library + ':NAME':<16} Such as {examples}")
    print("\nProblems (one function of a suite is cec2021-f5, classic-shifted-f8 and so on)")
    for name, summary in (problems.SUITES | TASKS).items():
        print(f"  {name:<16} {summary}")
