"""A renderer of synthetic depth frames of people and rooms."""
