"""Imported first by each worker of a private Ray."""

import gc

gc.set_threshold(5_000)  # by default, a sixth of the time of the imports goes to collections
