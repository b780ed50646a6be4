"""Card readers. Their drivers run in a child process, because a USB read can block for ever."""
