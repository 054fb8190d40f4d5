"""Learning on a machine that only exchanges files: logs come in, and a controller goes out."""
