"""How alert someone was: PERCLOS, EOG features and the model from one to the other."""
