"""Looking back at episodes: the viewer, exports, deciding a step again, and running the actions again."""
