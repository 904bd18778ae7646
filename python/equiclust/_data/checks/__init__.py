"""Input that can be read in two ways, and what to tell the user of it."""
