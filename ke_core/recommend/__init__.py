"""CoRE-CoG: choosing a KB entity to recommend, and writing a reply around it."""
