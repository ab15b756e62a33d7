"""Scripted experts for MiniWoB++ task types."""
