"""The commands that do not train: each is one function."""
