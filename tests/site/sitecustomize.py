import gc

gc.set_threshold(100_000)
