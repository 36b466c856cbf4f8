"""Imitation from video: one learner, and the parts that methods give it."""
