"""Fact extraction, and the provenance check on typed values and answers."""
