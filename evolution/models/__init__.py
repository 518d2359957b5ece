"""Model access: providers, prices, limits and retries."""
