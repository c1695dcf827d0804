"""What every layer needs: errors, screen geometry, users' tables, safe writes."""
