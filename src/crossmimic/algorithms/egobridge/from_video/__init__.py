"""Sources without actions, whose motion is inferred. This is ours, and not in the paper."""
