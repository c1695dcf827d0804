"""Vendor files to recordings, and recordings to trials."""
