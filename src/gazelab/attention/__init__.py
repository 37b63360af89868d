"""What the wearer of a head-mounted camera attended to, and why they acted."""
