"""Filters that rank features, and fitnesses that score a whole population of panels."""
