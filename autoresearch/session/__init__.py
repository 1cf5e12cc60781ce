"""The loop: the queue of proposals, the device's slot, limits and resume. Only this package knows the order."""
