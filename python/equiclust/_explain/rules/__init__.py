"""A few readable conditions for each cluster."""
