"""What belongs to a model's owner and outlasts its versions: conversations, fixes, and the look of the chat page."""
