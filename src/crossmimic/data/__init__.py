"""Readers, writers and the replay store."""
