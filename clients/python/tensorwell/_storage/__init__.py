"""Reading checkpoints from a disk, a URL or a hub, and writing files and folders."""
