"""All SQL: inputs, ledger, results, models and the private cluster."""
