"""The asynchronous machinery under `BrowserEnv`. Nothing here is public."""
