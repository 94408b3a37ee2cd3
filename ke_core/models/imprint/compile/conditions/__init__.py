"""Each kind of condition: how a row is encoded for it, its circuit, and the steps that state it."""
