"""One package for each application: its installation, server, database and task templates."""
