"""What people add to a recording: areas, targets, coded behaviour and scene graphs."""
