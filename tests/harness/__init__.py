"""Real servers, destinations and projects for the tests and the benchmarks."""
