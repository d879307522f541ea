"""Water-sensitive cards in a picture: where they are, and their stains in pixels."""
