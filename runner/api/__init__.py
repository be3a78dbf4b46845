"""The verbs. The command line only prints what they return."""
