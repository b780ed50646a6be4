"""Each facility's event log and roster: what is bound for its kiosks."""
