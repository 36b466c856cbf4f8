"""An SO-101 puts a cube in a tray."""
