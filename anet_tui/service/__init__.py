"""The daemon under systemd or launchd, so that it returns after a crash or a reboot."""
