"""The one reader of requests about tables: its network, its training and its shipped weights."""
