"""Episodes: sandboxes, tools, grading, and the evidence behind a verdict."""
