"""Writing a trained model as a bundle, with or without graphs for other runtimes."""
