"""The paper's method: fine-tuning on KE dialogues."""
