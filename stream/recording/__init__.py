"""Recording and paced playback."""
