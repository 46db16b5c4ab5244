"""Building blocks for numba kernels: vector registers, a small matrix product, and compiling them."""
