"""Secrets, their redaction, and the rules on which URLs a run may reach."""
