"""Email, SQL, HTTP and Slack, for homes without the provider packages of the same names."""
