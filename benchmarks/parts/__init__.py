"""Each part prints its tables and yields its goals."""
