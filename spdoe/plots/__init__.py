"""Results to matplotlib figures, without pyplot."""
