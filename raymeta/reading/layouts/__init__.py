"""Where the samples and features lie in a table, as the tools of the field write them."""
