"""Demos and tables: which runs, with which settings."""
