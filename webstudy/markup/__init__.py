"""What webstudy.algebra is built on: the page as a run of atoms, searches, relations, edits."""
