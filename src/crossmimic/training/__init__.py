"""Run folders, the training loop and evaluation. Nothing here knows a method."""
