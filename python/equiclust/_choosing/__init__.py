"""`choose_k`: fits for several numbers of clusters, and figures to compare them by."""
