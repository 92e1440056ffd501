"""Linear relations by the method of Runnholm et al. 2020: fitting, validating and ranking variables."""
