"""A file to a `Table` of cells as they lie: one reader a format, and nothing about what the cells mean."""
