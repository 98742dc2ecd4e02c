"""Loads and audits the plugins, and finds routes between their types of model."""
