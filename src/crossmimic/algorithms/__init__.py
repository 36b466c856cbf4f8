"""One package for each method of learning."""
