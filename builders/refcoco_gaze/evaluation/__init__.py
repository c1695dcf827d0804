"""The paper's scanpath measures, baselines and descriptive analyses."""
