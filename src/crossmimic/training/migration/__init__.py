"""What earlier formats of a run lack, or call otherwise."""
