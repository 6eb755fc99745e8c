"""Simulate two random weeks of a small cluster, and compare the product with a model of the table in docs/ledger.md."""
