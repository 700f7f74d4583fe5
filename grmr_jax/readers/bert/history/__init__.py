"""Ways of giving a conversation's earlier turns to an encoder that reads one question."""
