"""The data of experiments that ran in a browser."""
