"""Speed and memory, as ratios within one run. They need Linux."""
