"""The child processes and their control protocol."""
