"""Models that read a passage and point at answers: their contract, and a package for each."""
