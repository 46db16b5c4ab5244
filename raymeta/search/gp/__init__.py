"""The model-based sampler."""

from raymeta.search.gp.sampler import GPSampler

__all__ = ["GPSampler"]
