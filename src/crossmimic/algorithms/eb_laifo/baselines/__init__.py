"""The parts of the methods that EB-LAIfO is compared with."""
