"""What every run has: its arguments, its folder, its errors, a versioned store and its secrets."""
