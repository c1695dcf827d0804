"""RefCOCO-Gaze."""
