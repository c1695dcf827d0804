"""Writing and auditing a release. Datasets hand in their tables and checks."""
