"""A trained model as an HTTP API, with a page that uses it."""
