"""Pictures and pages that show what a run saw and learned."""
