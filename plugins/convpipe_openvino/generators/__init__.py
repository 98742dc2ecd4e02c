"""Generators as stateful IR, under the names that OpenVINO GenAI and optimum load."""
