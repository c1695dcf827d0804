"""Synthetic scenes and gaze, written in real formats for the examples."""
