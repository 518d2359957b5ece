"""The stages of a run, and the jobs that are made of them."""
