"""From the tables that shops and search engines keep to `Logs`."""
