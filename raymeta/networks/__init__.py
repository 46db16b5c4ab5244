"""Stacks of small networks: the one trainer, and the fitness of a population of weight vectors.

`trainer` and `passes` hold the logic. Two libraries do the arithmetic: `compiled/` on the CPU, and torch on
GPUs and in bfloat16. Predicting needs only NumPy.
"""
