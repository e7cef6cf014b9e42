"""The sensors of Airflow's core and of its standard provider."""
