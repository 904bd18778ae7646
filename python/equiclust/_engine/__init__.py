"""Running a fit: its options, and its rows in memory, on disk or on Dask."""
