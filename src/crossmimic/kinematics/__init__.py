"""One frame of reference for hands and robots, and the way back to a robot's own commands."""
