"""Worker pools that run the jobs of an evaluation."""
