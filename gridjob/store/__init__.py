"""All SQL: inputs, ledger, results and models."""
