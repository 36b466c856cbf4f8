"""Gymnasium environments as learners meet them. Importing this gives each task a Gymnasium id."""

from crossmimic.envs.registry import register_tasks

register_tasks()
