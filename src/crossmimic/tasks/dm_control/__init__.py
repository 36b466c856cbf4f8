"""The DeepMind Control Suite's tasks."""
