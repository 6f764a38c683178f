"""The bodies of the subcommands other than `serve`. `app.cli` loads one on use."""
