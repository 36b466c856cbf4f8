"""Score a co-trained policy on recorded episodes, beside guesses that see no picture."""
