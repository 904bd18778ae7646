"""A model's assignment as SQL."""
