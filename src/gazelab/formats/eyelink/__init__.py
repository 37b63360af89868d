"""SR Research's ASC and EDF files."""
