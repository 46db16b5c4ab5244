"""Joining a labels file to the samples, and several tables to each other."""
