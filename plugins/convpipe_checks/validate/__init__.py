"""`validate` and `compare`: does a candidate give the same answers as its reference?"""
