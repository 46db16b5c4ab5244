"""The format of a results folder: writing and reading it."""
