"""What plugins are written against. `convpipe` exports the public part."""
