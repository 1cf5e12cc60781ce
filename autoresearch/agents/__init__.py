"""The agents, which turn an assignment into an edited copy of the files and a reply that describes the edit."""
