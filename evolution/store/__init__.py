"""What is kept on disk: a run's journal and result, the ledger, and the settings file."""
