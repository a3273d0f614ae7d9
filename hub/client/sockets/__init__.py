"""Line-based sockets and connection limits, for the gateway, the relay and the daemon."""
