"""The web apps: `live` at this machine, `online` experiments, and `crowd` to collect gaze data."""
