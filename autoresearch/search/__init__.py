"""History -> what to try next. Pure."""
