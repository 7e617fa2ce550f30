"""From a formula's text to a model's columns. Nothing here sees a row."""
