"""One policy from the demonstrations of several bodies."""
