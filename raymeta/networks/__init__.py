"""Stacks of small classifiers: the one trainer, and the fitness of a population of weight vectors.

Only `stack` and `trainer` import torch, so that predicting and searching weights on the CPU do not.
"""
