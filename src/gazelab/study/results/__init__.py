"""What a run writes once every recording is analysed: tables, tests, maps and methods."""
