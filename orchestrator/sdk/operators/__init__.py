"""The operators of Airflow's core and of its standard provider."""
