"""The working basis, the reduction over rows, and the solvers."""
