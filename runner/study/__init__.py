"""A study as a whole: its versions, its journal and the records read from them."""
