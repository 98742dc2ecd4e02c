"""The cache: keys, the store on disk, digests, and upkeep."""
