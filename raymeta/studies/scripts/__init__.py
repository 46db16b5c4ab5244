"""`raymeta tune`: a search whose trials are runs of a command."""
