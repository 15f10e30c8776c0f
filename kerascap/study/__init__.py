"""The reproduction study, which `kerascap reproduce` runs."""
