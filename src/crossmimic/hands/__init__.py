"""Hands in plain video: MediaPipe's two networks, and our tracking around them."""
