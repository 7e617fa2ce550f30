"""What text spells, in a file's cells or a table's: numbers, dates, truth values or words."""
