"""`diagnose`: where, and why, a candidate departs from its reference."""
