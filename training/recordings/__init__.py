"""Training on labelled depth recordings: finds the spans, and chooses the method for each label."""
