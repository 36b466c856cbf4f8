"""EgoBridge's rivals on real robots, as its appendix C adapts them to its network."""
