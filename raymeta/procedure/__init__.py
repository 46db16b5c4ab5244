"""Selecting, tuning and calibrating on the training rows of a fold."""
