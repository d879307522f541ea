"""One module for each way of training: its network, targets and loss."""
