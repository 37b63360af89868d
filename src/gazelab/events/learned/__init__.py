"""The default detector: one small network finds the fast movements, a second finds pursuit."""
