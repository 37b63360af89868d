"""Eye tracking in the Brain Imaging Data Structure."""
