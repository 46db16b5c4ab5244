"""Joining a labels file to the samples."""
