"""From tables to charts and terminal output. No measure is computed here."""
