"""Writers for files and the terminal. In all of them, text from the web stays text."""
