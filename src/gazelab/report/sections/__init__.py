"""The sections that reports are put together from, each drawn from finished tables."""
