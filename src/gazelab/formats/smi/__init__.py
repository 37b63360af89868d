"""SMI's exports of samples and of events."""
