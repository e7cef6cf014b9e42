"""What people and tasks can do, written once for the CLI, REST, the UI and the channel."""
