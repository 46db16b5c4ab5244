"""What is done to a table's values: an assay's transform, and the steps that are fitted in a fold."""
