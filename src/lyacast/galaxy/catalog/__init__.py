"""What a galaxy table's columns mean: their names, units, errors and limits."""
