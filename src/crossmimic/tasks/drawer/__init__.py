"""Put a toy into the open drawer of an array, and shut it: as an arm, or as a hand."""
