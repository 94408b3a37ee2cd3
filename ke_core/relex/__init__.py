"""KE-RELEX: templates become KE dialogues."""
