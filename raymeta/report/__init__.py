"""A results folder as figures and one HTML page."""
