"""The Polars expressions. Only this package calls `map_batches`."""
