"""Stand-ins for the clouds, and the HTTP server that they share."""
