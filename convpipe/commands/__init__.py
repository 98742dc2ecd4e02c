"""The pipeline that each command stands for, and how a run is started and repeated."""
