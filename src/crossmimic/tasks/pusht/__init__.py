"""PushT: push a T-shaped block onto its painted goal. Lengths are in units of a 512-wide floor."""
