"""The benchmarks behind `memonaut bench`."""
