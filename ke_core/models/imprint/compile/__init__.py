"""From a catalogue and a reader to the weights of a stock Llama model."""
