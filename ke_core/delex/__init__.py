"""KE-DELEX: example dialogues become templates."""
