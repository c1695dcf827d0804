"""SR Research EyeLink files: ASC, and Data Viewer reports."""
