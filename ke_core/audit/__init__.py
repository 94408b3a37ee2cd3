"""What a model knows, and whether it may replace the champion."""
