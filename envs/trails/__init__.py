"""Trails: our own seeded, offline sites. A seed decides a site's wording, layout and data."""
