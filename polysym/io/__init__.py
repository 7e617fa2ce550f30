"""The user's tables, files and Dask frames as typed columns, whole or in parts."""
