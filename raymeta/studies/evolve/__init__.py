"""The weights of any torch module, searched without gradients. Only a call of `evolve` imports torch."""

from raymeta.studies.evolve.records import EvolveResult, Generation
from raymeta.studies.evolve.study import evolve

__all__ = ["EvolveResult", "Generation", "evolve"]
