"""ZeroMQ sockets, endpoints, keys and message encoding."""
