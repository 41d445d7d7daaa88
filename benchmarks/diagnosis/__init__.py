"""`spdoe diagnose` beside NannyML and Evidently, on damaged batches of real tables."""
