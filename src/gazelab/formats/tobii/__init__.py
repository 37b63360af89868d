"""Tobii's exports and the raw data of its glasses."""
