"""Tables as people and programs save them, and the one reader for all their layouts."""
