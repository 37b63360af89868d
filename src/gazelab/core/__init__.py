"""What every other package builds on: the recording, geometry, errors and stored data."""
