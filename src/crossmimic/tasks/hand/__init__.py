"""A rendered and scripted hand does a robot's task, in front of a simulated phone."""
