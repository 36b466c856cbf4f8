"""Demonstrators, learned from state and the task's reward."""
