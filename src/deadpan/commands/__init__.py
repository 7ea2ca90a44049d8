"""What each subcommand does. Heavy libraries are imported where the work starts."""
