"""What gaze means: fixations, packs, areas of interest and data quality."""
