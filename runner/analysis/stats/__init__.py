"""Pure statistics. NumPy and SciPy load only inside the functions that need them."""
