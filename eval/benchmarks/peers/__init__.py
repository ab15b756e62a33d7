"""Scripts that time one browser harness each. A peer's runs in that peer's own virtual environment."""
