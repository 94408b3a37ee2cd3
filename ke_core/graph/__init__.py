"""The method on a graph KB: Cypher patterns in place of SQL, and a node's neighbours in place of a row's cells."""
