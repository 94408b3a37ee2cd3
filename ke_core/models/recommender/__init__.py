"""CoRE-CoG: choosing an entity in conversation, and writing a reply around it."""
