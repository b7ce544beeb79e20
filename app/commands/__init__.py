"""One module per command: its flags, and how its result is printed."""
