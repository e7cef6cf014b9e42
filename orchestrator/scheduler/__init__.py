"""The loop that turns DAGs into runs and runs into attempts."""
