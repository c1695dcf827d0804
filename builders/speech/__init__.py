"""Text to speech, and speech to word times."""
