"""Any recording as a video: its scene or its stimuli, with the gaze drawn on."""
