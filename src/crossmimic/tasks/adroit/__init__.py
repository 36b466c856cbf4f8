"""A hand of 24 joints opens a door, or drives a nail."""
