"""The `okaeri` command's subcommands, by subject."""
