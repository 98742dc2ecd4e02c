"""The processes in which stages run, on this machine or on a cluster."""
