"""Pupil Core, Pupil Invisible and Neon."""
