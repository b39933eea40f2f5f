"""The browser pages: a loopback HTTP server, and the files that it serves from static/."""
