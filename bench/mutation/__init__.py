"""The mutation job: plant faults in small models, and count those that `compare` catches."""
