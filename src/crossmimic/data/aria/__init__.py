"""Project Aria: a VRS recording, and what Machine Perception Services found in it."""
