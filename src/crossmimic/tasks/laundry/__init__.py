"""Fold a shirt, sleeve by sleeve and then in half: with two arms, or with two hands."""
