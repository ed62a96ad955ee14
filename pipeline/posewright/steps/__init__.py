"""The steps of the loop, the one list of them, and the project that runs them."""
