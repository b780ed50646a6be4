"""Every subject's kinds of file, behind one import and one export."""
