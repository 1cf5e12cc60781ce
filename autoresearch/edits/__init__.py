"""Source text: parse it, find its constants and regions, compare two versions, and merge them. Pure."""
