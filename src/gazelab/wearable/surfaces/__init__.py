"""Gaze from glasses on screens, posters and pictures, found by their looks or by markers."""
