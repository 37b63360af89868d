"""Whole studies, and the demo."""
