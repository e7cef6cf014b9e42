"""`@task` and its relatives: functions that become tasks when they are called."""
