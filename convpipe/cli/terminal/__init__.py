"""What a run prints: its progress, and then its summary."""
