"""Questions asked of a solved model."""
