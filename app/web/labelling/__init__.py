"""The server side of `depthsign label`."""
