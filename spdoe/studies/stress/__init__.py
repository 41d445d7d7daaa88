"""`spdoe stress`: one fitted model under faults in each of its columns."""
