"""From datasets to the samples of each domain."""
