"""The Gated Recurrent Memory Reader."""
