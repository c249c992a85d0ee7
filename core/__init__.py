"""What the daemons must agree on: the site, time, features, messages and files."""
