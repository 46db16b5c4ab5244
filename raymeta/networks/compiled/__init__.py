"""A stack on the CPU, in numba: one call runs a whole epoch, on blocks of rows that fit the first cache."""
