"""The drawer of the network's machines."""
