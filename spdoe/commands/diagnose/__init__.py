"""`spdoe diagnose`: which column of a batch is broken, and what that costs."""
