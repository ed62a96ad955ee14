"""Every experiment of Ukita and Uematsu, run again, and the report on them."""
