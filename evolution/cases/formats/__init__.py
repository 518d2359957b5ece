"""Other tools' eval files, each as a mapping onto our case."""
