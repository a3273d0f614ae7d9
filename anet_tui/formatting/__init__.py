"""Turn facts into text, for the commands and the control room alike."""
