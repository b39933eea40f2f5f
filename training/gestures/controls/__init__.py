"""The data and training of the built-in model `controls`."""
