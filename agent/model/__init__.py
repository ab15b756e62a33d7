"""The vision-language model: loading, prompts, caches and decoding."""
