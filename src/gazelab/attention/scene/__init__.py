"""Scene graphs: the objects and people in a scene video, and what they do to each other."""
