"""Each video of a hand becomes episodes of the robot. retargeting.py has the steps in order."""
