"""EgoBridge's rivals, one to a file, as its appendix C adapts them to its networks."""

ON_THE_TRANSFORMER = {"policy": "transformer", "perception": "rgb", "labeller_steps": 0}
"""What the real-robot rivals require: that network, colours and recorded actions."""
