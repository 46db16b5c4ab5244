"""Metrics, tests, differential expression, survival and enrichment: tables in, tables out."""
