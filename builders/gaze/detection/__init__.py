"""Fixations, saccades and blinks, found afresh in gaze samples."""
