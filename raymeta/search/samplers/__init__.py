"""Whoever proposes trials. `base` says what a sampler is, and `raymeta.search.gp` holds the default one."""
