"""The two web apps: `live` for one person at this machine, `crowd` for collecting gaze data."""
