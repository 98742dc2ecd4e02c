"""What a run leaves in its output folder: models, evidence, the record and the report."""
