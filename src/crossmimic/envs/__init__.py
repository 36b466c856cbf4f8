"""Simulators and their looks."""
