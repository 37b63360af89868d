"""What the web apps share. `static` holds their style sheet and scripts."""
