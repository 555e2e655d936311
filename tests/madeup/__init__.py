"""A made-up web on loopback, for the tests and the benchmarks."""
