"""Survey files, in every format, as one kind of DataFrame."""
