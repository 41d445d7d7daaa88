"""Response models: least squares, effects with their errors, and fitted surfaces."""
