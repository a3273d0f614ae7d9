"""What all commands share: options, output, prompts and signals."""
