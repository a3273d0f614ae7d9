"""Commands that create, pause, publish and protect nodes."""
