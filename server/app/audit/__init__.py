"""The audit log as people meet it: listed, exported and verified."""
