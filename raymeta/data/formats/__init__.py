"""One reader a file format. Each gives a `Table` of cells as they lie."""
