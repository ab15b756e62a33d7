"""Offline evaluation on Mind2Web."""
