"""The `ke` command line."""
