"""In a wheel, this folder holds the clone's figures/tables. See package_dir in setup.cfg."""
