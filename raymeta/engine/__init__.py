"""Runs plans of tasks, in this process or on Ray, and journals their results."""
