"""History -> the next run, or the verdict. Pure."""
