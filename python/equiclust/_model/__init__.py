"""What a fit learnt, as state, as frames and as a file."""
