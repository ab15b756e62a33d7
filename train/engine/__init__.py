"""The trainer, losses and caches that the training stages share."""
