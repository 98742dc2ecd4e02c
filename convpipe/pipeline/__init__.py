"""From YAML to a checked DAG. Nothing here runs a stage."""
