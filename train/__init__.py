"""Training: the policy's adapter, then the memory against that frozen policy."""
