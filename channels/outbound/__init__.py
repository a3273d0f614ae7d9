"""From anet to a chat: answers and notices, queued until the service takes them."""
