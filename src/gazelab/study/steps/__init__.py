"""The cached steps of a study: calibration, tracking, analysis and saliency."""
