"""A span reader on a pretrained encoder, with the ways of giving it a conversation's history."""
