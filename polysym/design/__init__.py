"""From a formula and a table to a replayable specification and blocks of numbers."""
