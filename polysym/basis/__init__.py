"""The working basis: its values, its derivatives and its map to plain powers."""
