"""This machine: its devices, its libraries, and seeds."""
