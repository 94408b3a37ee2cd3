"""`ke review`: the owner's page."""
