"""Steps that are fitted on the training rows of a fold."""
