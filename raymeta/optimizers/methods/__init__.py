"""The built-in optimizers, one a file. The registry imports each on first use."""
