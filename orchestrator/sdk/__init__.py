"""What DAG authors use. `compat` serves it under Airflow's names."""
