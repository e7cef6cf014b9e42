"""Moving in from Airflow. Its database is only ever read."""
