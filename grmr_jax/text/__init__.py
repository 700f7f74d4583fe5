"""From raw text to tokens, word vectors and gold spans, and the cache that keeps them."""
