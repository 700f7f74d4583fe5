"""From raw text to tokens, word pieces, word vectors and gold spans."""
