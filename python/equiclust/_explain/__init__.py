"""What sets each cluster apart, as tables and as text."""
