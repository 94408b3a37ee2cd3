"""Tables and graphs, behind one protocol."""
