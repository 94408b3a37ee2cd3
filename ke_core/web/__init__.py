"""`ke serve`: the chat API, the chat page, and the model behind them."""
