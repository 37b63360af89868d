"""`gazelab live`: a browser sends camera frames, and this machine answers with gaze."""
