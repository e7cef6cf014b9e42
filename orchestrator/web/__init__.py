"""The web server: pages and the REST API, as thin views over the actions."""
