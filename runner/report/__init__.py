"""Pages, papers and exports."""
