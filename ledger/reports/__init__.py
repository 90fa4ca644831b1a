"""Reads for pages and metrics."""
