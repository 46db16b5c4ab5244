"""Importing this makes garbage collections rare. The command and a private Ray's workers do so first."""

import gc

gc.set_threshold(5_000)  # by default, a sixth of the time of the imports goes to collections
