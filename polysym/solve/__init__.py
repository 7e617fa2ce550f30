"""The reduction over rows, its triangular factor, and the refined solution."""
