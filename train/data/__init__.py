"""Training examples and their augmentation."""
