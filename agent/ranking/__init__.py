"""Cutting a page to the items that matter for the next decision."""
