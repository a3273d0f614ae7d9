"""Call another gateway, anet's or aginx's."""
